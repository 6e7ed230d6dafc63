import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { statOf } from '../../files.ts';
import { captureFiles, copyIndex, foldersAbove, onDisk, type RawPath } from '../../git/capture.ts';
import type { Git } from '../../git/open.ts';
import { filteredAmong, plainCheckout, plainTree } from '../../git/plain-text.ts';
import { withOwnObjects } from '../../git/scratch.ts';
import { ABSENT, commitTree, mergeTrees, treeChanges } from '../../git/trees.ts';
import type { Step } from '../records.ts';
import { type Conflict, reviewConflicts } from './conflicts.ts';

/** A merge, worked out in full. Its trees hold plain text, and only `git` can read them. */
export interface Plan {
  git: Git;
  /** The checkout's files as they are, and as they are to be. */
  current: string;
  merged: string;
}

interface Sides {
  checkout: Git;
  worktree: Git;
  steps: Step[];
  /** Digests of the hunks that an earlier merge reported. */
  reported: string[];
}

/** Adds steps to a checkout's files, three-way, without touching the checkout. All that it stores goes in `scratch`. */
export async function planMerge(sides: Sides, scratch: string): Promise<Plan | (Conflict & { step: Step })> {
  const [index, objects] = [join(scratch, 'index'), join(scratch, 'objects')];
  await copyIndex(join(sides.checkout.repository.gitDir, 'index'), index);
  const git = await withOwnObjects(sides.checkout.with({ index }), objects);
  const worktree = sides.worktree.with({ objects });

  const changes = (await Promise.all(sides.steps.map(({ base, work }) => treeChanges(git, base, work)))).flat();
  const paths = changes.map(({ path }) => path);
  const added = changes.filter(({ before }) => before.mode === ABSENT).map(({ path }) => path);
  // git would overwrite an ignored file without a word, and would take one that it once tracked for deleted.
  const forced = [...added.flatMap((path) => filesInTheWay(git, path)), ...paths.filter((path) => isFile(git, path))];
  const [{ tree }, ...filtered] = await Promise.all([
    captureFiles(git, { forced }),
    filteredAmong(sides.checkout, paths),
    filteredAmong(worktree, paths),
  ]);
  const hidden = [...new Set(filtered.flat())];
  const plainCommit = async (commit: string) =>
    hidden.length === 0
      ? commit
      : commitTree(git, await plainTree(worktree, commit, hidden, scratch), [], 'Plain text');

  const current = await plainCheckout(git, tree, hidden, scratch);
  let merged = current;
  for (const step of sides.steps) {
    const plain = { base: await plainCommit(step.base), work: await plainCommit(step.work) };
    const merge = await mergeTrees(git, merged, plain);
    const review = await reviewConflicts(git, merge, { ours: merged, theirs: plain.work, reported: sides.reported });
    if ('hunks' in review) return { ...review, step };
    merged = review.tree;
  }
  return { git: git.with({ filters: undefined }), current, merged };
}

function filesInTheWay(git: Git, path: RawPath): RawPath[] {
  const obstacle = foldersAbove(path).find((folder) => statOf(onDisk(git, folder))?.isDirectory() === false);
  return obstacle ? [obstacle] : filesAt(git, path);
}

function filesAt(git: Git, path: RawPath): RawPath[] {
  const stats = statOf(onDisk(git, path));
  if (!stats?.isDirectory()) return stats ? [path] : [];
  return readdirSync(onDisk(git, path), 'latin1').flatMap((name) => filesAt(git, `${path}/${name}`));
}

function isFile(git: Git, path: RawPath): boolean {
  return statOf(onDisk(git, path))?.isFile() === true;
}
