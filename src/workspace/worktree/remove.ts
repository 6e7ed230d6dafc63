import { existsSync } from 'node:fs';
import { chmod, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Environment } from '../../core/settings.ts';
import { openGit } from '../git/open.ts';
import { baseRef, recordFile, repositoryOf, type WorktreeRecord, writeRecord } from './records.ts';

/** Removes a worktree and records why. The caller holds the repository's lock. */
export async function removeWorktree(
  record: WorktreeRecord,
  removed: NonNullable<WorktreeRecord['removed']>,
  env: Environment,
): Promise<void> {
  // Recorded first, or half a removal would look like a task that deleted files.
  await writeRecord({ ...record, removed });
  await erase(record, env);
}

/** Deletes a worktree's files, branch and entry in the repository, or whichever of them exist. */
export async function erase(record: Pick<WorktreeRecord, 'worktree' | 'origin'>, env: Environment): Promise<void> {
  const { worktree } = record;
  const { gitDir, commonDir } = repositoryOf(record);
  // `git worktree remove` would consult the worktree's own `.git` file.
  for (const path of [worktree.path, gitDir, recordFile(worktree.path, 'index')]) await deleteAll(path);
  if (!existsSync(commonDir)) return;

  const git = await openGit({ top: commonDir, gitDir: commonDir, commonDir }, env);
  const branch = `refs/heads/${worktree.branch}`;
  const isInUse = (await git.fields(['worktree', 'list', '--porcelain', '-z'])).includes(`branch ${branch}`);
  for (const ref of [...(isInUse ? [] : [branch]), baseRef(worktree)]) {
    await git.run(['update-ref', '--no-deref', '-d', ref]);
  }
}

async function deleteAll(path: string): Promise<void> {
  try {
    await rm(path, { recursive: true, force: true });
  } catch {
    // Some tools, such as Go's, leave folders that are read-only.
    await makeWritable(path);
    await rm(path, { recursive: true, force: true, maxRetries: 3 });
  }
}

async function makeWritable(folder: string): Promise<void> {
  await chmod(folder, 0o700).catch(() => {});
  for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
    if (entry.isDirectory()) await makeWritable(join(folder, entry.name));
  }
}
