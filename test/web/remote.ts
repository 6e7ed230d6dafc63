import { openStore } from '../../src/store/store.ts';
import { findTask, recordOf, saveRecord } from '../../src/store/tasks.ts';

/** Makes an ended task look as if a worker had run it. Real workers are tested in test/cluster. */
export async function placeOnWorker(world, id, worker, descendants) {
  const store = await openStore(world.errandHome, {});
  await store.write(() => {
    const task = findTask(store.db, id);
    saveRecord(store.db, task, { ...recordOf(store.db, task), relay: { cursor: 0, worker, descendants } });
  });
  await store.close();
}
