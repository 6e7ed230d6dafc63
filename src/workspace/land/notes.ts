// What else a person should know about a piece, from how its task began and what its worktree holds.
import { basename } from 'node:path';
import { messageOf } from '../../core/errors.ts';
import type { Environment } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import type { Git } from '../git/open.ts';
import { changedFiles, isAncestor } from '../git/trees.ts';
import type { WorktreeChanges } from '../worktree/changes.ts';
import type { WorktreeRecord } from '../worktree/records.ts';
import { findUnmergeable } from '../worktree/unmergeable.ts';

export async function otherBranchNote(
  { snapshot }: WorktreeRecord,
  checkout: Git,
  tip: string,
): Promise<string | false> {
  // A subagent begins on its lead's branch, whose commits land under other ids.
  if (!snapshot?.head || !snapshot.branch || /^errand[/-]/.test(snapshot.branch)) return false;
  const isContained = await isAncestor(checkout, snapshot.head, tip).catch(() => true);
  return !isContained && `The task began on commits of ${snapshot.branch} that this branch lacks.`;
}

export async function leftBehindNote(
  record: WorktreeRecord,
  files: WorktreeChanges,
  env: Environment,
  authored: string[],
): Promise<string | false> {
  try {
    const { unmergeable } = await findUnmergeable(record, files, env, authored);
    return unmergeable.length > 0 && `Only its worktree holds ${unmergeable.join('; ')}.`;
  } catch (error) {
    return `Its worktree may hold more, and could not be inspected: ${messageOf(error)}`;
  }
}

/**
 * The user's uncommitted files that a failed check may have needed. Once other pieces are on the branch, those are the
 * likelier cause, so then a file counts only if the check's command or output names it.
 */
export async function uncommittedFilesNote(
  { snapshot }: WorktreeRecord,
  git: Git,
  { said, isAlone }: { said: string; isAlone: boolean },
): Promise<string[]> {
  if (!snapshot?.head) return [];
  const uncommitted = await changedFiles(git, snapshot.head, snapshot.commit);
  const files = uncommitted.filter((file) => isAlone || said.includes(basename(file)));
  return files.length > 0
    ? [`the branch lacks your uncommitted ${oneLine(files.join(', '), 200)}, which the task had`]
    : [];
}
