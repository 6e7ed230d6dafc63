import { ownIdentity } from '../processes/identity.ts';
import { addWaiter, batchesToReport, removeWaiter } from '../store/notices.ts';
import type { Store } from '../store/store.ts';
import type { TaskRow } from '../store/tasks.ts';

/** Runs a wait for tasks. Meanwhile the store says that somebody waits, so `notify` does not report their batch's end. */
export async function asWaiter<T>(store: Store, tasks: TaskRow[], wait: () => Promise<T>): Promise<T> {
  const { db } = store;
  const batchIds = batchesToReport(db, tasks);
  if (batchIds.length === 0) return wait();
  // If the store cannot be written just now, the worst result is one notification too many.
  const rows = await store.write(() => addWaiter(db, batchIds, ownIdentity()), { giveUpEarly: true }).catch(() => []);
  try {
    return await wait();
  } finally {
    await store.write(() => removeWaiter(db, rows), { giveUpEarly: true }).catch(() => {});
  }
}
