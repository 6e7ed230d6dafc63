import type { WaitOptions } from '../core/delegation.ts';
import { LIST } from './database.ts';
import type { Store } from './store.ts';

const POLL_MS = 1000;
/** The longest delay that a timer can hold. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Resolves when all of the tasks have ended, or any, or when the wait lapses. `onPoll` runs each second. */
export function untilEnded(
  store: Store,
  ids: string[],
  options: WaitOptions,
  onPoll?: () => Promise<void>,
): Promise<void> {
  const { until = 'all', timeoutMs = Number.POSITIVE_INFINITY, signal } = options;
  const isOver = until === 'all' ? allEnded(store, ids) : anyEnded(store, ids);
  if (signal?.aborted || timeoutMs <= 0 || isOver()) return Promise.resolve();

  return new Promise((resolve, reject) => {
    const finish = (error?: unknown) => {
      stopListening();
      clearInterval(poll);
      clearTimeout(timer);
      signal?.removeEventListener('abort', lapse);
      if (error) reject(error);
      else resolve();
    };
    const lapse = () => finish();
    const stopListening = store.changes.listen(() => {
      try {
        if (isOver()) finish();
      } catch (error) {
        finish(error);
      }
    });
    const poll = setInterval(() => onPoll?.().catch(finish), POLL_MS);
    const timer = timeoutMs < LONGEST_TIMER_MS ? setTimeout(lapse, timeoutMs) : undefined;
    signal?.addEventListener('abort', lapse);
  });
}

/** Looks only at the first task that was still live last time, so a ring costs the same however large the batch. */
function allEnded({ db }: Store, ids: string[]): () => boolean {
  const left = ids.toReversed();
  return () => {
    for (let id = left.at(-1); id !== undefined; id = left.at(-1)) {
      if (db.get('SELECT 1 FROM tasks WHERE id = ? AND ended_at IS NULL', id)) return false;
      left.pop();
    }
    return true;
  };
}

function anyEnded({ db }: Store, ids: string[]): () => boolean {
  const list = JSON.stringify(ids);
  const sql = `SELECT 1 FROM tasks WHERE id IN ${LIST} AND ended_at IS NOT NULL LIMIT 1`;
  return () => ids.length === 0 || db.get(sql, list) !== undefined;
}
