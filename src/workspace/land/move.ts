// Puts a task's work on top of a branch, in its own worktree, so that its agent can resolve what kept it from landing.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Environment } from '../../core/settings.ts';
import type { Resolving } from '../../core/task.ts';
import type { Worktree } from '../../core/worktree.ts';
import { captureFiles, decodeRaw } from '../git/capture.ts';
import type { Git } from '../git/open.ts';
import { commitTree, isMovedAside, mergeTrees, treeChanges, updateOwnRef } from '../git/trees.ts';
import { applyOnto, isCopiedFromCheckout, isSparseCheckout, openWorktree, readChanges } from '../worktree/changes.ts';
import { saveIndex, writeOutsideSparsePatterns } from '../worktree/prepare/create.ts';
import { baseRef, type Landing, readRecord, type WorktreeRecord, writeRecord } from '../worktree/records.ts';
import { combine, withFilesOf } from './combine.ts';
import { withoutUncommittedEdits } from './uncommitted.ts';
import { keepCommits, readWork } from './work.ts';

/**
 * Makes the commit `onto` the worktree's starting point, with the task's changes uncommitted on top of it. A file that
 * conflicts gets git's markers. This can be repeated after a crash, and without `onto` it only finishes a move that was
 * cut short.
 */
export async function moveWorktree(
  worktree: Worktree,
  { taskId, onto, undoesCommits }: Resolving & { taskId: string },
  env: Environment,
): Promise<Worktree> {
  let record = readRecord(worktree.path, env);
  if (!record) return worktree;
  if (record.movingTo) record = await finishMove(record, record.movingTo, env);
  if (onto === undefined || record.movedFor === taskId) return record.worktree;
  const planned = {
    ...(await planMove(record, onto, env)),
    movedFor: taskId,
    ...(undoesCommits && { earlierCommits: [] }),
  };
  // From here on the record says what the work is, whatever state the files are in.
  await writeRecord(planned, env);
  return (await finishMove(planned, planned.movingTo, env)).worktree;
}

async function planMove(record: WorktreeRecord, tip: string, env: Environment) {
  const work = await readWork(record, await readChanges(record, env), tip);
  const { git, all, allCommits, earlier } = work;
  const { changes } = await withoutUncommittedEdits(git, record, { tip, changes: work.changes, env });
  // What the set-up wrote must not hide a conflict with the branch.
  const prepared = await withFilesOf(
    git,
    await withSetup(git, record, tip),
    tip,
    (await combine(git, tip, changes)).conflicts,
  );
  const start = await commitIfChanged(git, prepared, tip);
  const { tree, conflicts } = await combine(git, start, changes);
  // For a file that cannot be merged line by line, git keeps the branch's version. The agent needs to see its own.
  const differing = (await treeChanges(git, start, tree)).map(({ path }) => path);
  const movedAside = differing.filter(isMovedAside);
  const unmarked = conflicts.filter((path) => !differing.some((each) => each === path || each.startsWith(`${path}~`)));
  const movingTo = await commitTree(git, await withFilesOf(git, tree, changes.work, unmarked), [start], 'Moved work');
  const base = earlier ? await withoutLanding(git, start, earlier) : start;
  await keepCommits(git, record, [all, ...allCommits, { base, work: movingTo }]);
  return {
    ...record,
    worktree: { ...record.worktree, base },
    snapshot: { ...record.snapshot, origin: record.worktree.origin, commit: tip, head: tip },
    baseWithLanded: earlier && start,
    earlierCommits: allCommits,
    markedFiles: [...conflicts, ...movedAside].map(decodeRaw),
    movingTo,
  };
}

/** What has landed stays among the task's changes, since the user may yet delete the branch. */
async function withoutLanding(git: Git, start: string, { base, work }: Landing): Promise<string> {
  const { tree, conflicts } = await mergeTrees(git, start, { base: work, work: base });
  return commitIfChanged(git, await withFilesOf(git, tree, base, conflicts), start);
}

async function commitIfChanged(git: Git, tree: string, parent: string): Promise<string> {
  const isChanged = (await treeChanges(git, parent, tree)).length > 0;
  return isChanged ? commitTree(git, tree, [parent], 'Starting point of the task') : parent;
}

/** Repeats on `tip` the commits with which errand made the worktree ready, such as what `worktree_setup` wrote. */
async function withSetup(
  git: Git,
  { worktree, snapshot, baseWithLanded }: WorktreeRecord,
  tip: string,
): Promise<string> {
  if (!snapshot) return tip;
  const options = ['--reverse', '--first-parent', '--no-merges'];
  const commits = await git.text([
    'rev-list',
    ...options,
    `${snapshot.commit}..${baseWithLanded ?? worktree.base}`,
    '--',
  ]);
  let base = tip;
  for (const work of commits.split('\n').filter(Boolean)) base = await applyOnto(git, { base: `${work}^`, work }, base);
  return base;
}

async function finishMove(record: WorktreeRecord, work: string, env: Environment): Promise<WorktreeRecord> {
  const { worktree } = record;
  const git = await openWorktree(record, env);
  const branch = `refs/heads/${worktree.branch}`;
  // A git that was killed leaves its locks behind. No agent is at work in the worktree now.
  for (const name of ['index.lock', 'HEAD.lock']) await rm(join(git.repository.gitDir, name), { force: true });
  // git removes only the files that its index knows.
  await captureFiles(git, { leaveOut: (path) => isCopiedFromCheckout(record, path) });
  const sparse = git.with({ sparse: isSparseCheckout(git) });
  await sparse.run(['read-tree', '--reset', '-u', worktree.base]);
  await saveIndex(git, env);
  await sparse.run(['read-tree', '--reset', '-u', work]);
  if (isSparseCheckout(git)) await writeOutsideSparsePatterns(git, worktree.base, work);
  for (const ref of [baseRef(worktree), branch]) await updateOwnRef(git, ref, worktree.base);
  await git.run(['symbolic-ref', 'HEAD', branch]);
  const moved = { ...record, movingTo: undefined };
  await writeRecord(moved, env);
  return moved;
}
