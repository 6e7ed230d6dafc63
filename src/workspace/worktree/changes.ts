import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import { resolveLinks } from '../../disk/folders.ts';
import { CACHE_FOLDERS, statOf } from '../files.ts';
import {
  type CapturedFiles,
  captureFiles,
  rawFields,
  withIndexCopy,
  withOwnObjects,
  withScratch,
} from '../git/capture.ts';
import { ERRAND_EMAIL, type Git, openGit } from '../git/open.ts';
import { filteredAmong, plainTextTree } from '../git/plain-text.ts';
import { commitTree, currentBranch, mergeTrees, replaceEntries, resolveRevision, treeChanges } from '../git/trees.ts';
import { savedAttributes } from './filters.ts';
import { type ChangeSet, checkoutRef, recordFile, repositoryOf, type WorktreeRecord } from './records.ts';

/** A worktree's files as they are now: committed, uncommitted and untracked alike. */
export interface WorktreeChanges extends CapturedFiles {
  git: Git;
  /** The commit from which `tree` differs by the task's own work alone. */
  base: string;
}

/** git in the worktree, with the filters that the user had before the task. */
export function openWorktree(record: WorktreeRecord, env: Environment, signal?: AbortSignal): Promise<Git> {
  const own = repositoryOf(record);
  // The files can be read even after the worktree's entry in the repository has been pruned.
  return openGit(isRegistered(record) ? own : { ...own, gitDir: own.commonDir }, env, {
    filters: record.filters,
    attributesFile: savedAttributes(record.worktree.path, env),
    signal,
  });
}

export async function readChanges(record: WorktreeRecord, env: Environment): Promise<WorktreeChanges> {
  const git = await openWorktree(record, env);
  const hasHistory = isRegistered(record);
  const [forced, base] = hasHistory
    ? await Promise.all([
        rawFields(git, ['ls-files', '-z', '-c', '-i', '--exclude-standard']),
        startingPoint(git, record),
      ])
    : [[], record.worktree.base];
  // Only the worktree's own index knows what the files outside a sparse checkout hold, and which those are by now.
  const isSparse = hasHistory && isSparseCheckout(git);
  const index = isSparse ? join(git.repository.gitDir, 'index') : recordFile(record.worktree.path, 'index', env);
  const leaveOut = (path: string) => isCopiedFromCheckout(record, path);
  return { git, base, ...(await withIndexCopy(git, index, (copy) => captureFiles(copy, { forced, leaveOut }))) };
}

export async function commitChanges(
  { worktree }: WorktreeRecord,
  { git, base, tree }: WorktreeChanges,
): Promise<ChangeSet> {
  const { path, branch } = worktree;
  return { path, base, work: await commitTree(git, tree, [base], `Work of ${branch}`) };
}

/** Runs `use` on the two sides of the work, with filtered files as the text that people see. */
export async function inPlainText<T>(
  changes: WorktreeChanges,
  use: (git: Git, from: string, to: string) => Promise<T>,
): Promise<T> {
  const { git, base, tree } = changes;
  const changed = (await treeChanges(git, base, tree)).map(({ path }) => path);
  const filtered = await filteredAmong(git, changed);
  if (filtered.length === 0) return use(git, base, tree);
  return withScratch(async (scratch) => {
    const own = await withOwnObjects(git, join(scratch, 'objects'));
    return use(
      own,
      await plainTextTree(own, base, filtered, scratch),
      await plainTextTree(own, tree, filtered, scratch),
    );
  });
}

/** Whether a path of the worktree came from the user's checkout, as a copy or through a link, and so is no work. */
export function isCopiedFromCheckout({ worktree, origin, supplies }: WorktreeRecord, path: string): boolean {
  if (supplies?.dependencies.some((folder) => isWithin(folder, path))) return true;
  const stats = statOf(join(worktree.path, path));
  if (stats && stats.ctimeMs === supplies?.included[path]) return true;
  // Merged, such a link would replace the very thing that it leads to.
  const inCheckout = join(origin.top, path);
  const isLink = stats?.isSymbolicLink() === true && !statOf(inCheckout)?.isSymbolicLink() && existsSync(inCheckout);
  return isLink && resolveLinks(join(worktree.path, path)) === inCheckout;
}

export function isPresent(record: WorktreeRecord): boolean {
  return !record.removed && !record.unfinished && existsSync(record.worktree.path);
}

export function isSparseCheckout({ settings }: Git): boolean {
  return /^(true|yes|on|1)$/i.test(settings.get('core.sparsecheckout') ?? '');
}

function isRegistered(record: WorktreeRecord): boolean {
  return existsSync(join(repositoryOf(record).gitDir, 'HEAD'));
}

/** The ignored files that the task has written, apart from caches and dependencies. */
export async function listIgnored(git: Git, record: WorktreeRecord): Promise<string[]> {
  const files = await git.fields(['ls-files', '-z', '-o', '-i', '--exclude-standard', '--', ...exclusions(record)]);
  return files.filter((file) => changedAt(git, file) > record.ignoredUntil && !isCopiedFromCheckout(record, file));
}

/** When an ignored file last changed, by the file system's own clock. */
export async function latestIgnoredChange(git: Git, record: WorktreeRecord): Promise<number> {
  return (await listIgnored(git, record)).reduce((latest, file) => Math.max(latest, changedAt(git, file)), 0);
}

function exclusions({ supplies }: WorktreeRecord): string[] {
  return [
    ...[...CACHE_FOLDERS].map((folder) => `:(exclude,glob)**/${folder}/**`),
    ...(supplies?.dependencies ?? []).map((path) => `:(exclude,literal)${path}`),
  ];
}

function changedAt({ repository }: Git, file: string): number {
  return statOf(join(repository.top, file))?.ctimeMs ?? Date.now();
}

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
  const [given, present] = await Promise.all([errandCommits(git, shared, base), errandCommits(git, shared, head)]);
  // A rebase copies errand's commits, and may skip any of them.
  const kept = given.filter(({ identity }) => present.some((commit) => commit.identity === identity));
  if (kept.length === given.length && (kept.length > 0 || (await isAncestor(git, base, head)))) {
    const fork = isNewer && (await mergeBase(git, [base, shared]));
    return fork ? applyOnto(git, { base: fork, work: base }, shared) : base;
  }
  let start = (isNewer ? undefined : await undoneHead(git, record, shared)) ?? shared;
  for (const { id, parent } of kept) if (parent) start = await applyOnto(git, { base: parent, work: id }, start);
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
export async function applyOnto(git: Git, changeSet: { base: string; work: string }, onto: string): Promise<string> {
  const { tree, conflicts } = await mergeTrees(git, onto, changeSet);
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
async function errandCommits(git: Git, from: string, to: string) {
  const options = ['--reverse', '--topo-order', '--no-merges', '--no-commit-header', '--format=%H,%P,%at %s'];
  const list = await git.text(['rev-list', ...options, '-F', `--author=<${ERRAND_EMAIL}>`, `${from}..${to}`, '--']);
  return [...list.matchAll(/^(\w+),(\w*),(.*)$/gm)].map(([, id = '', parent, identity]) => ({ id, parent, identity }));
}

/** The newest commit that the first has in common with any of the others. */
async function mergeBase(git: Git, commits: string[]): Promise<string | undefined> {
  return (commits.length > 1 && (await git.text(['merge-base', ...commits], { allow: [1] }))) || undefined;
}

async function isAncestor(git: Git, older: string, newer: string): Promise<boolean> {
  return (await git.run(['merge-base', '--is-ancestor', older, newer], { allow: [1] })).code === 0;
}
