import { onTestFinished } from 'vitest';
import { newId } from '../../src/core/ids.ts';
import { insertBatch } from '../../src/store/batches.ts';
import { openStore } from '../../src/store/store.ts';
import { plainSpec } from '../support/history.ts';

/** The world's store, closed after the test. */
export async function storeOf(world) {
  const store = await openStore(world.errandHome, {});
  onTestFinished(() => store.close());
  return store;
}

export async function queueTask(store) {
  const [id, spec] = [newId(), await plainSpec(store.home)];
  const task = { id, spec, conversationId: id, needs: { pool: id, poolSize: 1, locks: [], after: [] } };
  await store.write(() => insertBatch(store.db, { id: newId(), callerId: 'test', runnerId: 'test', tasks: [task] }, 0));
  return id;
}
