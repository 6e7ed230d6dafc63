import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { mayBeOpen } from '../broker/attach/lock.ts';
import { AttachedWorkWatcher } from '../broker/attach/watch.ts';
import { readMachineSettings } from '../config/machine.ts';
import { messageOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { allRoots, removeEmptySubagentsFolders } from '../processes/worktree-roots.ts';
import { PieceOfWork } from '../store/piece-of-work.ts';
import { claimPrune, knownWorktrees, PRUNE_EVERY_MS, prune, type Retention } from '../store/prune.ts';
import type { Store } from '../store/store.ts';
import { findTask, liveTasksOfConversation, recordOf } from '../store/tasks.ts';
import { claimedCopies, pruneCheckFiles } from '../workspace/checks/storage.ts';
import { emptyTrash } from '../workspace/trash.ts';
import { allRecords, readRecord, recordsFolder } from '../workspace/worktree/records.ts';

/**
 * Prunes old tasks and the records of their worktrees. A limit that is not given comes from the `retention` setting.
 */
export async function collectGarbage(store: Store, env: Environment, limits: Partial<Retention> = {}) {
  const { retention } = await readMachineSettings({ home: store.home });
  await new AttachedWorkWatcher(store, env).measure();
  await removeLandedWorktrees(store, env);
  // This comes before the store is pruned, while it still knows every lead.
  pruneSubagentsFolders(store, env);
  const pruned = await prune(store, {
    maxAgeMs: limits.maxAgeMs ?? retention.maxAgeMs,
    maxBytes: limits.maxBytes ?? retention.maxBytes,
    evenIfWaiting: limits.maxAgeMs !== undefined,
  });
  await pruneWorktrees(store, env);
  await pruneCheckFiles(store.home, env);
  await emptyTrash(store.home, env);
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
    const pruned = isDue ? await collectGarbage(store, env) : undefined;
    if (pruned?.warning) console.error(pruned.warning);
  } catch (error) {
    console.error(`errand could not prune its store: ${messageOf(error)}`);
  }
}

/** Removes the worktrees whose work has landed on a branch that the user has merged since. */
async function removeLandedWorktrees({ db }: Store, env: Environment): Promise<void> {
  for (const record of allRecords(env).filter(({ removed }) => !removed)) {
    const task = findTask(db, record.landings?.at(-1)?.taskId ?? '');
    if (!task) continue;
    const isInUse = () =>
      liveTasksOfConversation(db, task.conversation_id).length > 0 || mayBeOpen(db, record.worktree.path);
    const { removeIfLanded } = await import('../workspace/land/cleanup.ts');
    // A worktree that cannot be read is kept.
    await removeIfLanded(record, isInUse, env).catch(() => {});
  }
}

/**
 * Deletes the worktree records that nothing needs. A record says what became of its worktree, so it is kept while the
 * worktree or any task that used it exists. A worktree that was left unfinished by a lost runner is deleted too,
 * and so is that of a try which the runner was about to discard.
 */
async function pruneWorktrees({ home, db }: Store, env: Environment): Promise<void> {
  const folder = recordsFolder(env);
  // The files are listed before the store is read. In the other order, a task that was submitted in between would have
  // a record here and yet seem unknown.
  const files = existsSync(folder) ? readdirSync(folder) : [];
  if (files.length === 0) return;
  const known = new Set([...knownWorktrees(db), ...(await claimedCopies(home))]);
  const roots = allRoots({ home, env });
  for (const file of files) {
    const [name = ''] = file.split('.');
    if (known.has(name)) continue;
    const { discardWorktreeOfTry, removeUnfinished } = await import('../workspace/worktree/index.ts');
    const task = findTask(db, name);
    const remove = task && recordOf(db, task).isDiscarding ? discardWorktreeOfTry : removeUnfinished;
    // This fails if the record cannot be read. Such a record is then kept for as long as its worktree exists.
    await remove(name, env).catch(() => {});
    if (![...roots.map((root) => join(root, name)), ...recordedPath(name, env)].some(existsSync))
      rmSync(join(folder, file), { force: true });
  }
}

/** A subagent's worktree does not lie directly in a root, so only its record says where it is. */
function recordedPath(name: string, env: Environment): string[] {
  try {
    return [readRecord(name, env)?.worktree.path ?? []].flat();
  } catch {
    return [];
  }
}

/** A lead's folder is left empty when the work of its subagents is merged or discarded after it has ended. */
function pruneSubagentsFolders({ home, db }: Store, env: Environment): void {
  const isLive = (id: string) => {
    const lead = findTask(db, id);
    // An unknown lead may belong to another home that shares the root, and then only its own runner knows.
    return lead === undefined || PieceOfWork.containing(db, lead).liveTasks.length > 0;
  };
  for (const root of allRoots({ home, env })) removeEmptySubagentsFolders(root, isLive);
}
