// Merges a task's changes onto a commit, three-way, without touching any file.
import { join } from 'node:path';
import { decodeRaw, type RawPath, withOwnObjects, withScratch } from '../git/capture.ts';
import type { Git } from '../git/open.ts';
import { filteredAmong, plainTextTree } from '../git/plain-text.ts';
import {
  ABSENT_MODE,
  commitTree,
  isMovedAside,
  mergeTrees,
  replaceEntries,
  type TreeEntry,
  type TreeMerge,
  treeChanges,
} from '../git/trees.ts';
import { reviewConflicts } from '../worktree/merge/plan.ts';
import type { CommitRange } from '../worktree/records.ts';

export interface Combination extends TreeMerge {
  /** The conflicting lines, for a person to read. */
  hunks: string;
}

/** A file with a filter, such as git-crypt, is merged as the text that people see, and stored through its filter again. */
export async function combine(git: Git, onto: string, changes: CommitRange): Promise<Combination> {
  const merge = await mergeTrees(git, onto, changes);
  const filtered = merge.conflicts.length > 0 ? await filteredAmong(git, merge.conflicts) : [];
  if (filtered.length === 0) return withHunks(git, merge, onto, changes.work);

  return withScratch(async (scratch) => {
    const own = await withOwnObjects(git, join(scratch, 'objects'));
    const inPlainText = async (commit: string) =>
      commitTree(own, await plainTextTree(own, commit, filtered, scratch), [], 'Plain text');
    const [ours, base, work] = [
      await inPlainText(onto),
      await inPlainText(changes.base),
      await inPlainText(changes.work),
    ];
    const plain = await withHunks(own, await mergeTrees(own, ours, { base, work }), ours, work);
    const entries = new Map<RawPath, TreeEntry>();
    for (const { path, after } of await treeChanges(own, merge.tree, plain.tree)) {
      if (!filtered.includes(path) || after.mode === ABSENT_MODE) continue;
      const { stdout: input } = await own.run(['cat-file', 'blob', after.id]);
      const id = await git.text(['hash-object', '-w', '--stdin', `--path=${decodeRaw(path)}`], { input });
      entries.set(path, { mode: after.mode, id });
    }
    return { ...plain, tree: await replaceEntries(git, merge.tree, entries) };
  });
}

async function withHunks(git: Git, merge: TreeMerge, ours: string, theirs: string): Promise<Combination> {
  const review = await reviewConflicts(git, merge, { ours, theirs, reported: [], ourName: "the branch's" });
  return { ...merge, hunks: 'hunks' in review ? review.hunks : '' };
}

/** Merges the changes onto a commit, and takes each file that conflicts from the tree `fallback`. */
export async function combineOr(git: Git, onto: string, changes: CommitRange, fallback: string): Promise<string> {
  const { tree, conflicts } = await combine(git, onto, changes);
  // Such a merge cannot be mended file by file.
  const isBeyondMending =
    conflicts.length > 0 &&
    (conflicts.includes('.') || (await treeChanges(git, fallback, tree)).some(({ path }) => isMovedAside(path)));
  return isBeyondMending ? fallback : withFilesOf(git, tree, fallback, conflicts);
}

/** Returns `tree` with these paths as they are in `source`. */
export async function withFilesOf(git: Git, tree: string, source: string, paths: RawPath[]): Promise<string> {
  if (paths.length === 0) return tree;
  const differences = (await treeChanges(git, tree, source)).filter(({ path }) => paths.includes(path));
  return replaceEntries(git, tree, new Map(differences.map(({ path, after }) => [path, after])));
}
