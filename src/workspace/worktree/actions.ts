import { existsSync } from 'node:fs';
import type { Environment } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { changedFiles } from '../git/trees.ts';
import { listIgnored } from './ignored.ts';
import { commitsMade, findLeftovers } from './leftovers.ts';
import { readRecord, type WorktreeRecord } from './records.ts';
import { removeWorktree, whileLocked } from './remove.ts';
import { gone, type Result } from './results.ts';
import { inPlainText, isPresent, readWork, type Work } from './work.ts';

/** Removes a worktree that holds no work. True if it is kept, as it is when that cannot be told. */
export async function settleWorktree({ path }: Worktree, env: Environment): Promise<boolean> {
  const record = readRecord(path, env);
  if (!record || !isPresent(record)) return existsSync(path);
  if (await holdsWork(record, env).catch(() => true)) return true;
  await whileLocked(record, () => removeWorktree(record, 'unchanged', env));
  return false;
}

/** The task's own work, without what it inherited. */
export async function diffWorktree({ path }: Worktree, env: Environment): Promise<Result> {
  const record = readRecord(path, env);
  if (!record || !isPresent(record)) return gone(path, record);
  const work = await readWork(record, env);
  const [[files, diff], leftovers] = await Promise.all([
    inPlainText(work, (git, from, to) =>
      Promise.all([
        changedFiles(git, from, to),
        git.run(['diff-tree', '-p', '-M', '--no-ext-diff', '--no-textconv', from, to]),
      ]),
    ),
    findLeftovers(record, work, env),
  ]);
  const note = leftovers.length > 0 && { message: `The worktree also holds ${leftovers.join('; ')}.` };
  return { state: files.length > 0 ? 'changed' : 'unchanged', files, diff: diff.stdout.toString(), ...note };
}

/** Deletes the worktree and its branch, whatever they hold. */
export async function discardWorktree({ path }: Worktree, env: Environment): Promise<Result> {
  const record = readRecord(path, env);
  if (!record || (record.removed && !existsSync(path))) return gone(path, record);
  const files = await readWork(record, env)
    .then(ownFiles)
    .catch(() => []);
  await whileLocked(record, () => removeWorktree(record, 'discarded', env));
  return { state: 'discarded', files };
}

async function holdsWork(record: WorktreeRecord, env: Environment): Promise<boolean> {
  if ((await commitsMade(record)).length > 0) return true;
  const work = await readWork(record, env);
  if ((await ownFiles(work)).length > 0) return true;
  // With no other change, even a build's output may be what the task was for.
  if ((await listIgnored(work.git, record)).length > 0) return true;
  return (await findLeftovers(record, work, env)).length > 0;
}

function ownFiles(work: Work): Promise<string[]> {
  return inPlainText(work, changedFiles);
}
