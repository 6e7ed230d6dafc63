import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { readMachineSettings } from '../config/machine.ts';
import { messageOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { allRoots } from '../disk/worktree-roots.ts';
import { claimPrune, knownWorktrees, PRUNE_EVERY_MS, prune, type Retention } from '../store/prune.ts';
import type { Store } from '../store/store.ts';
import { recordsFolder } from '../workspace/worktree/records.ts';

/** Prunes the store by the user's `retention`, or by the limits given. */
export async function collectGarbage(store: Store, env: Environment, limits: Partial<Retention> = {}) {
  const { retention } = await readMachineSettings({ home: store.home });
  const pruned = await prune(store, {
    maxAgeMs: limits.maxAgeMs ?? retention.maxAgeMs,
    maxBytes: limits.maxBytes ?? retention.maxBytes,
  });
  await pruneWorktrees(store, env);
  return pruned;
}

/** Prunes hourly, so that a runner that never exits does too. The function that it gives ends that, with a last turn. */
export function keepPruned(store: Store, env: Environment): () => Promise<void> {
  let pruning = Promise.resolve();
  const takeTurn = () => (pruning = pruning.then(() => pruneIfDue(store, env)));
  const timer = setInterval(takeTurn, PRUNE_EVERY_MS).unref();
  return () => {
    clearInterval(timer);
    return takeTurn();
  };
}

async function pruneIfDue(store: Store, env: Environment): Promise<void> {
  try {
    if (await store.write(() => claimPrune(store.db, Date.now()), { hasty: true })) await collectGarbage(store, env);
  } catch (error) {
    console.error(`errand could not prune its store: ${messageOf(error)}`);
  }
}

/**
 * A worktree's record says how it ended, so it lasts as long as the worktree or any task that had it. A worktree that
 * was never finished, because its runner was lost for good, goes now.
 */
async function pruneWorktrees({ home, db }: Store, env: Environment): Promise<void> {
  const folder = recordsFolder(env);
  // Listed before the store is read, so that none can be of a task that was submitted in between.
  const files = existsSync(folder) ? readdirSync(folder) : [];
  if (files.length === 0) return;
  const known = knownWorktrees(db);
  const roots = allRoots({ home, env });
  for (const file of files) {
    const [name = ''] = file.split('.');
    if (known.has(name)) continue;
    const { removeUnfinished } = await import('../workspace/worktree/index.ts');
    // A record that cannot be read stays while its worktree does.
    await removeUnfinished(name, env).catch(() => {});
    if (!roots.some((root) => existsSync(join(root, name)))) rmSync(join(folder, file), { force: true });
  }
}
