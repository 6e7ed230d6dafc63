// Keeps the user's uncommitted edits, from which a task started, out of the task's work.
import type { Environment } from '../../core/settings.ts';
import { decodeRaw, type RawPath } from '../git/capture.ts';
import type { Git } from '../git/open.ts';
import { commitTree, mergeTrees, replaceEntries, treeChanges } from '../git/trees.ts';
import { type CommitRange, parentRecord, type WorktreeRecord } from '../worktree/records.ts';
import { withFilesOf } from './combine.ts';

/**
 * Restates the changes as if the task had started without the uncommitted edits that `tip` lacks, so that no conflict
 * shows those edits as the task's. `inseparable` lists the files in which the changes build on such edits.
 */
export async function withoutUncommittedEdits(
  git: Git,
  record: WorktreeRecord,
  { tip, changes, env }: { tip: string; changes: CommitRange; env: Environment },
): Promise<{ changes: CommitRange; inseparable: RawPath[] }> {
  let base = changes.base;
  // A subagent started from its lead's files, which hold the edits from which the lead started.
  for (let each: WorktreeRecord | undefined = record; each; each = parentRecord(each.origin, env)) {
    const { head, commit } = each.snapshot ?? {};
    if (!head || !commit || head === commit) continue;
    const lacking = await filesLackingEdits(git, tip, { base: head, work: commit });
    const undone = await mergeTrees(git, base, { base: commit, work: head });
    const clean = await withFilesOf(git, undone.tree, head, undone.conflicts);
    base = await commitTree(git, await withFilesOf(git, base, clean, lacking), [base], 'Starting point of the task');
  }
  if (base === changes.base) return { changes, inseparable: [] };
  const { tree, conflicts } = await mergeTrees(git, base, changes);
  if (conflicts.length > 0) return { changes, inseparable: conflicts };
  return { changes: { base, work: await commitTree(git, tree, [base], 'Work of the task') }, inseparable: [] };
}

async function filesLackingEdits(git: Git, tip: string, edits: CommitRange): Promise<RawPath[]> {
  const { tree, conflicts } = await mergeTrees(git, tip, edits);
  const lacking = new Set([...(await treeChanges(git, tip, tree)).map(({ path }) => path), ...conflicts]);
  // Edits that were committed, and changed again since, conflict too.
  for (const { path, after } of await treeChanges(git, edits.base, edits.work)) {
    if (!conflicts.includes(path)) continue;
    const search = [`--find-object=${after.id}`, `${edits.base}..${tip}`, '--', `:(literal)${decodeRaw(path)}`];
    if (await git.text(['log', '-1', '--format=%H', ...search])) lacking.delete(path);
  }
  return [...lacking];
}

/**
 * A worker that resets its branch and commits again takes the user's uncommitted edits into its own commit. Where that
 * has happened, this adds the edits to the range's base, so that they are no part of its changes.
 */
export async function withoutRecommittedEdits(
  git: Git,
  record: WorktreeRecord,
  range: CommitRange,
): Promise<CommitRange> {
  const head = record.snapshot?.head;
  if (head === undefined || head === record.worktree.base) return range;
  const edits = { base: head, work: record.worktree.base };
  const [inBase, inWork] = await Promise.all([lackedBy(git, range.base, edits), lackedBy(git, range.work, edits)]);
  const lackedByWork = new Set(inWork.map(({ path }) => path));
  const taken = inBase.filter(({ path }) => !lackedByWork.has(path));
  if (taken.length === 0) return range;
  const tree = await replaceEntries(git, range.base, new Map(taken.map(({ path, after }) => [path, after])));
  return { ...range, base: await commitTree(git, tree, [range.base], 'Starting point of the task') };
}

/** How `edits` would change the commit. A file in which they conflict has been edited further, and is not listed. */
async function lackedBy(git: Git, commit: string, edits: CommitRange) {
  const { tree, conflicts } = await mergeTrees(git, commit, edits);
  return (await treeChanges(git, commit, tree)).filter(({ path }) => !conflicts.includes(path));
}
