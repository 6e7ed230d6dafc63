import { onTestFinished } from 'vitest';
import { newId } from '../../src/core/ids.ts';
import { newRecord } from '../../src/core/record.ts';
import { insertBatch } from '../../src/store/batches.ts';
import { openStore } from '../../src/store/store.ts';
import { beginAttempt, endTask } from '../../src/store/transitions.ts';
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

/**
 * Stores tasks in `cwd` and ends them, as a broker and a runner would. A task is described by its `goal`, changes to
 * its `spec` and `record`, and its ending's `reason` and `error`. With `reason: null` it is left running.
 */
export async function taskWriter(store, cwd) {
  const { db } = store;
  const plain = await plainSpec(store.home);

  function end(task, { reason = 'completed', error = null, record = {} }) {
    const whole = { ...newRecord(plain), ...record };
    return store.write(() => endTask(db, task, { reason, error }, whole, Date.now()));
  }

  async function addBatch(described) {
    const tasks = described.map(({ goal = 'Work', spec = {}, resumes }) => {
      const id = newId();
      const settings = { ...plain.settings, ...spec.settings };
      return {
        id,
        spec: { ...plain, cwd, goal, ...spec, settings, resumes: resumes && { taskId: resumes.id } },
        conversationId: resumes?.conversation_id ?? id,
        needs: { pool: id, poolSize: 1, locks: [], after: [] },
      };
    });
    const [{ parent, callerId = parent?.id ?? 'test' }] = described;
    const rows = await store.write(() => {
      insertBatch(db, { id: newId(), callerId, runnerId: 'test', parent, tasks }, Date.now());
      return tasks.map(({ id }) => beginAttempt(db, id, 'start', Date.now()));
    });
    for (const [at, row] of rows.entries()) if (described[at].reason !== null) await end(row, described[at]);
    return rows;
  }

  return { addBatch, add: async (task) => (await addBatch([task]))[0], end };
}
