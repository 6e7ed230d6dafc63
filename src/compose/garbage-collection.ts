import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { readMachineSettings } from '../config/machine.ts';
import { messageOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { allRoots } from '../processes/worktree-roots.ts';
import { claimPrune, knownWorktrees, PRUNE_EVERY_MS, prune, type Retention } from '../store/prune.ts';
import type { Store } from '../store/store.ts';
import { recordsFolder } from '../workspace/worktree/records.ts';

/**
 * Prunes old tasks and the records of their worktrees. A limit that is not given comes from the `retention` setting.
 */
export async function collectGarbage(store: Store, env: Environment, limits: Partial<Retention> = {}) {
  const { retention } = await readMachineSettings({ home: store.home });
  const pruned = await prune(store, {
    maxAgeMs: limits.maxAgeMs ?? retention.maxAgeMs,
    maxBytes: limits.maxBytes ?? retention.maxBytes,
  });
  await pruneWorktrees(store, env);
  return pruned;
}

/**
 * Prunes every hour, because a busy runner may never exit. The runner calls the returned function before it exits,
 * which stops the timer and prunes once more if that is due.
 */
export function startPeriodicPruning(store: Store, env: Environment): () => Promise<void> {
  let pruning = Promise.resolve();
  const queuePruning = () => (pruning = pruning.then(() => pruneIfDue(store, env)));
  const timer = setInterval(queuePruning, PRUNE_EVERY_MS).unref();
  return () => {
    clearInterval(timer);
    return queuePruning();
  };
}

async function pruneIfDue(store: Store, env: Environment): Promise<void> {
  try {
    const isDue = await store.write(() => claimPrune(store.db, Date.now()), { giveUpEarly: true });
    if (isDue) await collectGarbage(store, env);
  } catch (error) {
    console.error(`errand could not prune its store: ${messageOf(error)}`);
  }
}

/**
 * Deletes the worktree records that nothing needs. A record says what became of its worktree, so it is kept while the
 * worktree or any task that used it exists. A worktree that was left unfinished by a lost runner is deleted too.
 */
async function pruneWorktrees({ home, db }: Store, env: Environment): Promise<void> {
  const folder = recordsFolder(env);
  // The files are listed before the store is read. In the other order, a task that was submitted in between would have
  // a record here and yet seem unknown.
  const files = existsSync(folder) ? readdirSync(folder) : [];
  if (files.length === 0) return;
  const known = knownWorktrees(db);
  const roots = allRoots({ home, env });
  for (const file of files) {
    const [name = ''] = file.split('.');
    if (known.has(name)) continue;
    const { removeUnfinished } = await import('../workspace/worktree/index.ts');
    // This fails if the record cannot be read. Such a record is then kept for as long as its worktree exists.
    await removeUnfinished(name, env).catch(() => {});
    if (!roots.some((root) => existsSync(join(root, name)))) rmSync(join(folder, file), { force: true });
  }
}
