import { basename } from 'node:path';
import { type Git, OWN_EMAIL } from '../git/open.ts';
import { commitTree, currentBranch, mergeTrees, replaceEntries, resolveRevision, treeChanges } from '../git/trees.ts';
import { checkoutRef, type WorktreeRecord } from './records.ts';

/**
 * The commit from which a worktree's files differ by the task's own work alone.
 *
 * That is its `base`, until the task moves its history. After a rebase or a merge, the user's newer commits are in
 * the worktree, and are not the task's work. After a reset, the user's uncommitted work may be missing from it, and
 * the task has not thereby deleted that work.
 */
export async function startingPoint(git: Git, record: WorktreeRecord): Promise<string> {
  const { base } = record.worktree;
  const head = await resolveRevision(git, 'HEAD');
  if (head === undefined || head === base) return base;
  const shared = await mergeBase(git, [head, ...(await tipsOfCheckout(git, record))]);
  if (shared === undefined) return base;

  const isNewer = !(await isAncestor(git, shared, base));
  const [given, present] = await Promise.all([ownCommits(git, shared, base), ownCommits(git, shared, head)]);
  // A rebase copies errand's commits, and may skip any of them.
  const kept = given.filter(({ identity }) => present.some((commit) => commit.identity === identity));
  if (kept.length === given.length && (kept.length > 0 || (await isAncestor(git, base, head)))) {
    const fork = isNewer && (await mergeBase(git, [base, shared]));
    return fork ? carryOver(git, { base: fork, work: base }, shared) : base;
  }
  let start = (isNewer ? undefined : await undoneHead(git, record, shared)) ?? shared;
  for (const { id, parent } of kept) if (parent) start = await carryOver(git, { base: parent, work: id }, start);
  return start;
}

/**
 * The user's last commit, if the task has taken its own branch back behind it. That undoes the commit, which is work
 * like any other. Switching to an older branch undoes nothing.
 */
async function undoneHead(git: Git, { worktree, snapshot }: WorktreeRecord, shared: string) {
  if (!snapshot?.head || (await currentBranch(git)) !== worktree.branch) return undefined;
  return (await isAncestor(git, shared, snapshot.head)) ? snapshot.head : undefined;
}

/** A commit with the changes of `step` on top of `onto`. A file in which they conflict stays as `onto` has it. */
export async function carryOver(git: Git, step: { base: string; work: string }, onto: string): Promise<string> {
  const { tree, conflicts } = await mergeTrees(git, onto, step);
  const changes = conflicts.length > 0 ? await treeChanges(git, onto, tree) : [];
  const undone = changes.filter(({ path }) => conflicts.includes(path));
  const entries = new Map(undone.map(({ path, before }) => [path, before]));
  return commitTree(git, await replaceEntries(git, tree, entries), [onto], 'Starting point of the task');
}

/** The commits of the user's that the task may have taken in. */
async function tipsOfCheckout(git: Git, { worktree, origin, snapshot }: WorktreeRecord): Promise<string[]> {
  const head = origin.gitDir === origin.commonDir ? 'main-worktree/HEAD' : `worktrees/${basename(origin.gitDir)}/HEAD`;
  const names = [head, checkoutRef(worktree), ...(snapshot?.branch ? [`refs/heads/${snapshot.branch}`] : [])];
  const tips = await Promise.all(names.map((name) => resolveRevision(git, name)));
  // The user may have amended or dropped the commit that the task began on.
  return [...tips, snapshot?.head].filter((tip) => tip !== undefined);
}

/** errand's own commits after `from` up to `to`, oldest first. A rebased or amended copy has the same `identity`. */
async function ownCommits(git: Git, from: string, to: string) {
  const options = ['--reverse', '--topo-order', '--no-merges', '--no-commit-header', '--format=%H,%P,%at %s'];
  const list = await git.text(['rev-list', ...options, '-F', `--author=<${OWN_EMAIL}>`, `${from}..${to}`, '--']);
  return [...list.matchAll(/^(\w+),(\w*),(.*)$/gm)].map(([, id = '', parent, identity]) => ({ id, parent, identity }));
}

/** The newest commit that the first has in common with any of the others. */
async function mergeBase(git: Git, commits: string[]): Promise<string | undefined> {
  return (commits.length > 1 && (await git.text(['merge-base', ...commits], { allow: [1] }))) || undefined;
}

async function isAncestor(git: Git, older: string, newer: string): Promise<boolean> {
  return (await git.run(['merge-base', '--is-ancestor', older, newer], { allow: [1] })).code === 0;
}
