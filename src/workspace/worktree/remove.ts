import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Environment } from '../../core/settings.ts';
import { deleteAll } from '../../disk/folders.ts';
import { supportFolderOf } from '../../disk/worktree-roots.ts';
import { openGit } from '../git/open.ts';
import { withLock } from './lock.ts';
import {
  baseRef,
  checkoutRef,
  lockOf,
  readRecord,
  recordFile,
  repositoryOf,
  type WorktreeRecord,
  writeRecord,
} from './records.ts';

/** Removes a worktree and records why. The caller holds the repository's lock. */
export async function removeWorktree(
  record: WorktreeRecord,
  removed: NonNullable<WorktreeRecord['removed']>,
  env: Environment,
): Promise<void> {
  // Recorded first, or half a removal would look like a task that deleted files.
  await writeRecord({ ...record, removed }, env);
  await erase(record, env);
}

/** Removes what there is of a task's worktree, if it was never finished. */
export async function removeUnfinished(taskId: string, env: Environment): Promise<void> {
  const record = readRecord(taskId, env);
  if (!record?.unfinished) return;
  // The files go first, since the lock cannot be taken on a disk that they have filled.
  await deleteFiles(record);
  await whileLocked(record, () => erase(record, env));
  await rm(recordFile(taskId, 'json', env), { force: true });
}

/** Holds the repository's lock, unless the repository is gone. */
export function whileLocked<T>({ origin }: WorktreeRecord, work: () => Promise<T>): Promise<T> {
  return existsSync(origin.commonDir) ? withLock(lockOf(origin), work) : work();
}

/** Deletes a worktree's files, branch and entry in the repository, or whichever of them exist. */
async function erase(record: WorktreeRecord, env: Environment): Promise<void> {
  const { worktree } = record;
  const { gitDir, commonDir } = repositoryOf(record);
  // `git worktree remove` would consult the worktree's own `.git` file.
  await deleteFiles(record);
  await deleteAll(gitDir);
  for (const kind of ['index', 'attributes'] as const) await deleteAll(recordFile(worktree.path, kind, env));
  if (!existsSync(commonDir)) return;

  const git = await openGit({ top: commonDir, gitDir: commonDir, commonDir }, env);
  const branch = `refs/heads/${worktree.branch}`;
  const isInUse = (await git.fields(['worktree', 'list', '--porcelain', '-z'])).includes(`branch ${branch}`);
  const refs = [...(isInUse ? [] : [branch]), baseRef(worktree), checkoutRef(worktree)];
  // A git that was killed leaves its lock, and nothing else is writing these refs.
  for (const ref of refs) await rm(join(commonDir, `${ref}.lock`), { force: true }).catch(() => {});
  await git.run(['update-ref', '--no-deref', '--stdin'], { input: refs.map((ref) => `delete ${ref}\n`).join('') });
}

async function deleteFiles({ worktree }: WorktreeRecord): Promise<void> {
  await Promise.all([deleteAll(worktree.path), deleteAll(supportFolderOf(worktree.path))]);
}
