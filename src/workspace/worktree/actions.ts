import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Environment } from '../../core/settings.ts';
import { STALE, type WorktreeResult } from '../../core/views.ts';
import type { Worktree } from '../../core/worktree.ts';
import { deleteAll, deleteLargeFolder } from '../../processes/folders.ts';
import { supportFolderOf } from '../../processes/worktree-roots.ts';
import { openGit } from '../git/open.ts';
import { changedFiles } from '../git/trees.ts';
import { withLock } from '../lock.ts';
import { deleteInBackground } from '../trash.ts';
import {
  inPlainText,
  isAnyEdited,
  isPresent,
  readChanges,
  refreshSavedIndex,
  type WorktreeChanges,
} from './changes.ts';
import { digestOfOwnChanges } from './digest.ts';
import {
  baseRef,
  checkoutRef,
  keptRef,
  lockOf,
  readRecord,
  recordFile,
  repositoryOf,
  type WorktreeRecord,
  writeRecord,
} from './records.ts';
import { commitsMade, findUnmergeable } from './unmergeable.ts';

// Discards and removes worktrees. Merging has a folder of its own.

export type ActionResult = Omit<WorktreeResult, 'task_id'>;

const WHY_GONE = {
  merged: 'It is already merged.',
  discarded: 'It was discarded.',
  unchanged: 'It changed nothing, so its worktree was removed.',
};

/**
 * Removes a worktree that holds no changes. Returns true if the worktree is kept, as it is when it cannot be read.
 * `modified` are the files that its task is known to have modified.
 */
export async function keepIfChanged({ path }: Worktree, env: Environment, modified: string[] = []): Promise<boolean> {
  const record = readRecord(path, env);
  if (!record || !isPresent(record)) return existsSync(path);
  await refreshSavedIndex(record, env).catch(() => {});
  if (await isAnyEdited(record, modified, env).catch(() => false)) return true;
  if (await holdsChanges(record, env).catch(() => true)) return true;
  await withRepositoryLock(record, () => removeWorktree(record, 'unchanged', env));
  return false;
}

/** Says why the worktree must be left alone, if it must. It is asked under the repository's lock. */
export type InUseCheck = () => string | undefined;

/** Deletes the worktree and its branch, whatever they hold. With a `digest`, only if its own changes still match that. */
export async function discardWorktree(
  { path }: Pick<Worktree, 'path'>,
  env: Environment,
  digest?: string,
  whyInUse?: InUseCheck,
): Promise<ActionResult> {
  const record = readRecord(path, env);
  if (!record || (record.removed && !existsSync(path))) return skippedAsGone(path, record);
  return withRepositoryLock(record, async () => {
    const inUse = whyInUse?.();
    if (inUse) return skipped(inUse);
    const changes = await readChanges(record, env).catch(() => undefined);
    if (digest !== undefined && isPresent(record)) {
      if (!changes || !digest.startsWith(await digestOfOwnChanges(changes))) return STALE;
    }
    const files = changes ? await changedFilesOf(changes).catch(() => []) : [];
    await removeWorktree(record, 'discarded', env);
    return { state: 'discarded', files };
  });
}

async function holdsChanges(record: WorktreeRecord, env: Environment): Promise<boolean> {
  // Undoing what has landed is a change too, for the branch.
  if (record.landings || (await commitsMade(record)).length > 0) return true;
  const changes = await readChanges(record, env);
  if ((await changedFilesOf(changes)).length > 0) return true;
  const { ignored, unmergeable } = await findUnmergeable(record, changes, env);
  // With no other change, even a build's output may be what the task was for.
  return ignored.length > 0 || unmergeable.length > 0;
}

function changedFilesOf(changes: WorktreeChanges): Promise<string[]> {
  return inPlainText(changes, changedFiles);
}

/** Removes a worktree and records why. The caller holds the repository's lock. */
export async function removeWorktree(
  record: WorktreeRecord,
  removed: NonNullable<WorktreeRecord['removed']>,
  env: Environment,
): Promise<void> {
  // The removal is recorded first. Otherwise a half-removed worktree would look as if the task had deleted files.
  await writeRecord({ ...record, removed }, env);
  for (const folder of foldersOf(record)) await deleteInBackground(folder, env);
  await deleteWorktree(record, env);
}

/** Removes what exists of a task's worktree, if the worktree was never completely made. */
export async function removeUnfinished(taskId: string, env: Environment): Promise<void> {
  const record = readRecord(taskId, env);
  if (record?.unfinished) await removeUnwanted(record, env);
}

/** Removes a worktree that holds nobody's work, and its record too. */
export async function removeUnwanted(record: WorktreeRecord, env: Environment): Promise<void> {
  // The files are deleted first, because the lock cannot be taken on a disk that they have filled.
  await deleteFiles(record, env);
  await withRepositoryLock(record, () => deleteWorktree(record, env));
  await rm(recordFile(record.worktree.path, 'json', env), { force: true });
}

/** Runs `action` under the repository's lock, or without the lock if the repository is gone. */
export function withRepositoryLock<T>({ origin }: WorktreeRecord, action: () => Promise<T>): Promise<T> {
  return existsSync(origin.commonDir) ? withLock(lockOf(origin), action) : action();
}

/** Deletes a worktree's files, branch and entry in the repository, or whichever of them exist. */
async function deleteWorktree(record: WorktreeRecord, env: Environment): Promise<void> {
  const { worktree } = record;
  const { gitDir, commonDir } = repositoryOf(record);
  // `git worktree remove` would trust the worktree's `.git` file, which the agent may have changed.
  await deleteFiles(record, env);
  await deleteAll(gitDir);
  for (const kind of ['index', 'attributes'] as const) await deleteAll(recordFile(worktree.path, kind, env));
  if (!existsSync(commonDir)) return;

  const git = await openGit({ top: commonDir, gitDir: commonDir, commonDir }, env);
  const branch = `refs/heads/${worktree.branch}`;
  const isInUse = (await git.fields(['worktree', 'list', '--porcelain', '-z'])).includes(`branch ${branch}`);
  const refs = [...(isInUse ? [] : [branch]), baseRef(worktree), checkoutRef(worktree), keptRef(worktree)];
  // A git that was killed leaves its lock files behind. Nothing else writes these refs, so those files can go.
  for (const ref of refs) await rm(join(commonDir, `${ref}.lock`), { force: true }).catch(() => {});
  const input = refs.map((ref) => `delete ${ref}\n`).join('');
  await git.run(['update-ref', '--no-deref', '--stdin'], { input, detached: true });
}

async function deleteFiles(record: WorktreeRecord, env: Environment): Promise<void> {
  await Promise.all(foldersOf(record).map((folder) => deleteLargeFolder(folder, env)));
}

function foldersOf({ worktree }: WorktreeRecord): string[] {
  return [worktree.path, supportFolderOf(worktree.path)];
}

export function skippedAsGone(path: string, record: WorktreeRecord | undefined): ActionResult {
  return skipped(record?.removed ? WHY_GONE[record.removed] : `The worktree ${path} is gone.`);
}

export function skipped(message: string): ActionResult {
  return { state: 'skipped', files: [], message };
}
