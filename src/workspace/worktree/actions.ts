import { existsSync } from 'node:fs';
import type { Environment } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { changedFiles } from '../git/trees.ts';
import { listIgnored } from './ignored.ts';
import { commitsMade, findLeftovers } from './leftovers.ts';
import { withLock } from './lock.ts';
import { lockOf, readRecord, type WorktreeRecord } from './records.ts';
import { removeWorktree } from './remove.ts';
import { gone, type Result } from './results.ts';
import { isPresent, readWork } from './work.ts';

export { mergeWorktree } from './merge.ts';

/** Removes a worktree that holds no work. True if it is kept, as it is when that cannot be told. */
export async function settleWorktree({ path }: Worktree, env: Environment): Promise<boolean> {
  const record = await readRecord(path);
  if (!record || !isPresent(record)) return existsSync(path);
  if (await holdsWork(record, env).catch(() => true)) return true;
  await withLock(lockOf(record.origin), () => removeWorktree(record, 'unchanged', env));
  return false;
}

/** The task's own work, without what it inherited. */
export async function diffWorktree({ path }: Worktree, env: Environment): Promise<Result> {
  const record = await readRecord(path);
  if (!record || !isPresent(record)) return gone(path, record);
  const work = await readWork(record, env);
  const { git, tree } = work;
  const { base } = record.worktree;
  const [files, diff, leftovers] = await Promise.all([
    changedFiles(git, base, tree),
    git.run(['diff-tree', '-p', '-M', '--no-ext-diff', '--no-textconv', base, tree]),
    findLeftovers(record, work),
  ]);
  const note = leftovers.length > 0 && { message: `The worktree also holds ${leftovers.join('; ')}.` };
  return { state: files.length > 0 ? 'changed' : 'unchanged', files, diff: diff.stdout.toString(), ...note };
}

/** Deletes the worktree and its branch, whatever they hold. */
export async function discardWorktree({ path }: Worktree, env: Environment): Promise<Result> {
  const record = await readRecord(path);
  if (!record || (record.removed && !existsSync(path))) return gone(path, record);
  const files = await ownFiles(record, env).catch(() => []);
  const remove = () => removeWorktree(record, 'discarded', env);
  await (existsSync(record.origin.commonDir) ? withLock(lockOf(record.origin), remove) : remove());
  return { state: 'discarded', files };
}

async function holdsWork(record: WorktreeRecord, env: Environment): Promise<boolean> {
  if ((await commitsMade(record)).length > 0) return true;
  const work = await readWork(record, env);
  if ((await changedFiles(work.git, record.worktree.base, work.tree)).length > 0) return true;
  // With no other change, even a build's output may be what the task was for.
  if ((await listIgnored(work.git, record.ignoredUntil)).length > 0) return true;
  return (await findLeftovers(record, work)).length > 0;
}

async function ownFiles(record: WorktreeRecord, env: Environment): Promise<string[]> {
  const { git, tree } = await readWork(record, env);
  return changedFiles(git, record.worktree.base, tree);
}
