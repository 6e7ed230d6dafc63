import { existsSync } from 'node:fs';
import type { Environment } from '../../core/settings.ts';
import { type Capture, captureFiles, rawFields, withIndexCopy } from '../git/capture.ts';
import { type Git, openGit } from '../git/open.ts';
import { commitTree } from '../git/trees.ts';
import { recordFile, repositoryOf, type Step, type WorktreeRecord } from './records.ts';

/** A worktree's files as they are now: committed, uncommitted and untracked alike. */
export interface Work extends Capture {
  git: Git;
}

export async function readWork(record: WorktreeRecord, env: Environment): Promise<Work> {
  const own = repositoryOf(record);
  // The files can be read even after the worktree's entry in the repository has been pruned.
  const isRegistered = existsSync(`${own.gitDir}/HEAD`);
  const git = await openGit(isRegistered ? own : { ...own, gitDir: own.commonDir }, env);
  const addedByForce = isRegistered ? await rawFields(git, ['ls-files', '-z', '-c', '-i', '--exclude-standard']) : [];
  const index = recordFile(record.worktree.path, 'index');
  return { git, ...(await withIndexCopy(git, index, (copy) => captureFiles(copy, addedByForce))) };
}

export async function stepOf({ worktree }: WorktreeRecord, { git, tree }: Work): Promise<Step> {
  const { path, base, branch } = worktree;
  return { path, base, work: await commitTree(git, tree, [base], `Work of ${branch}`) };
}

export function isPresent(record: WorktreeRecord): boolean {
  return !record.removed && existsSync(record.worktree.path);
}
