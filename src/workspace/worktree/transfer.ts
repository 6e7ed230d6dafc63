import type { Environment } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { openGit } from '../git/open.ts';
import { applyPatch, makePatch } from '../git/patch.ts';
import { repositoryOf, requireRecord } from './records.ts';
import { readWork } from './work.ts';

/** The task's own work as a binary patch, which is empty if there is none. */
export async function workAsPatch(worktree: Worktree, env: Environment): Promise<Buffer> {
  const record = await requireRecord(worktree);
  const { git, tree } = await readWork(record, env);
  return makePatch(git, record.worktree.base, tree);
}

/** Makes a patch part of this worktree's work, so that `diff` and `merge` treat it like work done here. */
export async function patchWorktree(worktree: Worktree, patch: Buffer, env: Environment): Promise<void> {
  await applyPatch(await openGit(repositoryOf(await requireRecord(worktree)), env), patch);
}
