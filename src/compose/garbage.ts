import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { readMachineSettings } from '../config/machine.ts';
import { messageOf } from '../core/errors.ts';
import { claimPrune, knownWorktrees, PRUNE_EVERY_MS, prune, type Retention } from '../store/prune.ts';
import type { Store } from '../store/store.ts';

/** Prunes the store by the user's `retention`, or by the limits given. */
export async function collectGarbage(store: Store, limits: Partial<Retention> = {}) {
  const { retention } = await readMachineSettings({ home: store.home });
  const pruned = await prune(store, {
    maxAgeMs: limits.maxAgeMs ?? retention.maxAgeMs,
    maxBytes: limits.maxBytes ?? retention.maxBytes,
  });
  pruneWorktreeRecords(store);
  return pruned;
}

/** Prunes hourly, so that a runner that never exits does too. The function that it gives ends that, with a last turn. */
export function keepPruned(store: Store): () => Promise<void> {
  let pruning = Promise.resolve();
  const takeTurn = () => (pruning = pruning.then(() => pruneIfDue(store)));
  const timer = setInterval(takeTurn, PRUNE_EVERY_MS).unref();
  return () => {
    clearInterval(timer);
    return takeTurn();
  };
}

async function pruneIfDue(store: Store): Promise<void> {
  try {
    if (await store.write(() => claimPrune(store.db, Date.now()), { hasty: true })) await collectGarbage(store);
  } catch (error) {
    console.error(`errand could not prune its store: ${messageOf(error)}`);
  }
}

/** A worktree's record says how it ended, so it lasts as long as the worktree or any task that had it. */
function pruneWorktreeRecords({ home, db }: Store): void {
  const folder = join(home, 'worktree-records');
  // Listed before the store is read, so that none can be of a task that was submitted in between.
  const files = existsSync(folder) ? readdirSync(folder) : [];
  if (files.length === 0) return;
  const known = knownWorktrees(db);
  for (const file of files) {
    const [name = ''] = file.split('.');
    if (!known.has(name) && !existsSync(join(home, 'worktrees', name))) rmSync(join(folder, file), { force: true });
  }
}
