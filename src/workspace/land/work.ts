// Works out what a worktree has to give to a branch: the worker's own commits, and its changes as a whole.
import { ERRAND_EMAIL, type Git } from '../git/open.ts';
import { commitTree, isAncestor, resolveRevision, updateOwnRef } from '../git/trees.ts';
import { applyOnto, commitChanges, type WorktreeChanges } from '../worktree/changes.ts';
import { type CommitRange, keptRef, type Landing, type WorktreeRecord } from '../worktree/records.ts';
import { lastLandingIn } from './landings.ts';
import { withoutRecommittedEdits } from './uncommitted.ts';

/** What a worktree holds that a branch does not have yet. */
export interface UnlandedWork {
  git: Git;
  /** All of the task's changes, landed or not. */
  all: CommitRange;
  /** The changes that are still to land. */
  changes: CommitRange;
  /** The worker's own commits among those changes, oldest first. Each has the commit as its `work`. */
  commits: CommitRange[];
  /** The worker's own commits, landed or not. */
  allCommits: CommitRange[];
  /** The last landing of this worktree that the branch contains. */
  earlier: Landing | undefined;
}

/** `tip` is the branch's last commit. */
export async function readWork(record: WorktreeRecord, files: WorktreeChanges, tip: string): Promise<UnlandedWork> {
  const { git } = files;
  const [{ base, work }, earlier, own] = await Promise.all([
    commitChanges(record, files),
    lastLandingIn(git, record, tip),
    readOwnCommits(record, files, [tip]),
  ]);
  const all = own.isRewritten ? await withoutRecommittedEdits(git, record, { base, work }) : { base, work };
  const commits = own.commits.filter((commit) => !earlier?.workersCommits.includes(commit.work));
  const unlandedBase = earlier ? await baseAfter(git, record, earlier, all.base) : all.base;
  return { git, all, changes: { base: unlandedBase, work }, commits, allCommits: own.commits, earlier };
}

/** The commit from which the changes that came after a landing start. */
async function baseAfter(git: Git, record: WorktreeRecord, landing: Landing, base: string): Promise<string> {
  const { baseWithLanded, worktree } = record;
  const wasBeforeMove = baseWithLanded && (await lastLandingIn(git, record, baseWithLanded)) === landing;
  if (!wasBeforeMove) return applyOnto(git, landing, base);
  return base === worktree.base ? baseWithLanded : applyOnto(git, { base: worktree.base, work: baseWithLanded }, base);
}

/** The worker's commits, without those that `others` have. `isRewritten` says that it has reset or rebased its branch. */
export async function readOwnCommits(record: WorktreeRecord, { git, base }: WorktreeChanges, others: string[] = []) {
  const head = await resolveRevision(git, 'HEAD');
  const commits = [...(record.earlierCommits ?? [])];
  if (head === record.worktree.base) return { commits, isRewritten: false };
  const isRewritten = head === undefined || !(await isAncestor(git, record.worktree.base, head));
  for (const commit of head ? await workersCommits(git, head, [base, record.worktree.base, ...others]) : []) {
    commits.push(isRewritten ? await withoutRecommittedEdits(git, record, commit) : commit);
  }
  return { commits, isRewritten };
}

/** Protects these commits from git's garbage collection for as long as the worktree exists. */
export async function keepCommits(git: Git, { worktree }: WorktreeRecord, ranges: CommitRange[]): Promise<void> {
  const ref = keptRef(worktree);
  const before = await resolveRevision(git, ref);
  const parents = [...(before ? [before] : []), ...ranges.flatMap(({ base, work }) => [base, work])];
  await updateOwnRef(git, ref, await commitTree(git, worktree.base, parents, 'Earlier states of the work'));
}

/** What a merge brought in is not listed, and nor are errand's own commits, which a rebase may have copied. */
async function workersCommits(git: Git, head: string, others: string[]): Promise<CommitRange[]> {
  const options = ['--reverse', '--first-parent', '--no-merges', '--no-commit-header', '--format=%H %P %ae'];
  const list = await git.text(['rev-list', ...options, head, '--not', ...others, '--']);
  return [...list.matchAll(/^(\w+) (\w+) (.*)$/gm)]
    .filter(([, , , author]) => author !== ERRAND_EMAIL)
    .map(([, work = '', base = '']) => ({ base, work }));
}
