import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, join, relative } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import { resolveLinks } from '../../processes/folders.ts';
import { CACHE_FOLDERS, statOf } from '../files.ts';
import {
  type CapturedFiles,
  captureFiles,
  encodeRaw,
  rawFields,
  withIndexCopy,
  withOwnObjects,
  withScratch,
} from '../git/capture.ts';
import { ERRAND_EMAIL, type Git, openGit } from '../git/open.ts';
import { filteredAmong, plainTextTree } from '../git/plain-text.ts';
import {
  commitTree,
  currentBranch,
  isAncestor,
  mergeTrees,
  replaceEntries,
  resolveRevision,
  treeChanges,
} from '../git/trees.ts';
import { savedAttributes } from './filters.ts';
import {
  type ChangeSet,
  type CommitRange,
  checkoutRef,
  recordFile,
  repositoryOf,
  type WorktreeRecord,
} from './records.ts';

// Reads what a task has changed in its worktree, apart from whatever came with the worktree.

const MAX_FILES_TRIED = 20;

/** A worktree's files as they are now, whether committed, uncommitted or untracked. */
export interface WorktreeChanges extends CapturedFiles {
  git: Git;
  /** The commit to compare `tree` with, so that the difference is the task's own changes and nothing else. */
  base: string;
}

export async function readChanges(record: WorktreeRecord, env: Environment): Promise<WorktreeChanges> {
  const git = await openWorktree(record, env);
  if (record.movingTo) {
    return {
      git,
      base: record.worktree.base,
      tree: await git.text(['rev-parse', `${record.movingTo}^{tree}`]),
      nested: [],
    };
  }
  const hasHistory = isRegistered(record);
  // A tracked file counts even if an ignore rule matches it.
  const [forced, base] = hasHistory
    ? await Promise.all([
        rawFields(git, ['ls-files', '-z', '-c', '-i', '--exclude-standard']),
        startingPoint(git, record),
      ])
    : [[], record.worktree.base];
  // In a sparse checkout, only the worktree's own index knows which files are left out by now, and what they hold.
  const isSparse = hasHistory && isSparseCheckout(git);
  const index = isSparse ? join(git.repository.gitDir, 'index') : recordFile(record.worktree.path, 'index', env);
  const leaveOut = (path: string) => isCopiedFromCheckout(record, path);
  const captured = await withIndexCopy(git, index, (copy) => captureFiles(copy, { forced, leaveOut }));
  return { git, base, ...captured };
}

/**
 * git rereads every file that dates from the same second as its index, and after a checkout that is thousands. A refresh
 * rereads them one last time. Only the task that is ending in the worktree may call this.
 */
export async function refreshSavedIndex(record: WorktreeRecord, env: Environment): Promise<void> {
  const index = recordFile(record.worktree.path, 'index', env);
  // A refresh in that same second would change nothing.
  if (Math.floor((statOf(index)?.mtimeMs ?? Date.now()) / 1000) >= Math.floor(Date.now() / 1000)) return;
  await rm(`${index}.lock`, { force: true });
  const git = await openWorktree(record, env);
  await git.with({ index }).run(['update-index', '-q', '--ignore-submodules', '--refresh']);
}

/**
 * Whether one of these tracked files is sure to be among the task's changes, which takes no pass over the worktree.
 * The paths start at the task's folder. If this gives false, only `readChanges` can tell.
 */
export async function isAnyEdited(record: WorktreeRecord, files: string[], env: Environment): Promise<boolean> {
  const { path: top, folder, base } = record.worktree;
  const paths = files.slice(0, MAX_FILES_TRIED).map((file) => relative(top, join(folder, file)));
  if (paths.length === 0) return false;
  const git = await openWorktree(record, env);
  const [head, filtered] = await Promise.all([resolveRevision(git, 'HEAD'), filteredAmong(git, paths.map(encodeRaw))]);
  // In these cases a file may differ from the saved index without being a change.
  if (head !== base || filtered.length > 0 || isSparseCheckout(git)) return false;
  const options = ['--quiet', '--no-ext-diff', '--no-textconv', '--ignore-submodules'];
  const saved = git.with({ index: recordFile(top, 'index', env) });
  const { code } = await saved.run(['diff', ...options, '--', ...paths.map((path) => `:(literal)${path}`)], {
    allow: [1],
  });
  return code === 1;
}

/** Opens git in the worktree, with the filters that the user had before the task. */
export function openWorktree(record: WorktreeRecord, env: Environment, signal?: AbortSignal): Promise<Git> {
  const own = repositoryOf(record);
  // The files can be read even after the worktree's entry in the repository has been pruned.
  return openGit(isRegistered(record) ? own : { ...own, gitDir: own.commonDir }, env, {
    filters: record.filters,
    attributesFile: savedAttributes(record.worktree.path, env),
    signal,
  });
}

export async function commitChanges(
  { worktree }: WorktreeRecord,
  { git, base, tree }: WorktreeChanges,
): Promise<ChangeSet> {
  const { path, branch } = worktree;
  return { path, base, work: await commitTree(git, tree, [base], `Work of ${branch}`) };
}

/** Runs `use` on the trees before and after the changes, with filtered files as the text that people see. */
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

/** Whether a path came from the user's checkout, as a copy or through a link, and so is not the task's change. */
export function isCopiedFromCheckout({ worktree, origin, supplies }: WorktreeRecord, path: string): boolean {
  if (supplies?.dependencies.some((folder) => isWithin(folder, path))) return true;
  const stats = statOf(join(worktree.path, path));
  if (stats && stats.ctimeMs === supplies?.included[path]) return true;
  // A link to the same path in the checkout must not be merged, since it would replace its own target.
  const inCheckout = join(origin.top, path);
  const isLink = stats?.isSymbolicLink() === true && !statOf(inCheckout)?.isSymbolicLink() && existsSync(inCheckout);
  return isLink && resolveLinks(join(worktree.path, path)) === inCheckout;
}

/** Whether the worktree was completely made and still exists. */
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
 * Finds the commit to compare a worktree with, so that the difference is the task's own changes and nothing else.
 *
 * That commit is the worktree's `base`, unless the task has changed its history. After a rebase or a merge, the
 * worktree holds the user's newer commits, which are not the task's changes. After a reset, the worktree may lack the
 * user's uncommitted changes, which does not mean that the task deleted them.
 */
async function startingPoint(git: Git, record: WorktreeRecord): Promise<string> {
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
  const undone = isNewer ? undefined : await undoneHead(git, record, shared);
  let start = undone ?? shared;
  for (const { id, parent } of kept) if (parent) start = await applyOnto(git, { base: parent, work: id }, start);
  return start;
}

/**
 * Returns the user's last commit if the task has reset its own branch to before that commit. Undoing a commit in that
 * way is a change like any other. Switching to an older branch undoes nothing.
 */
async function undoneHead(git: Git, { worktree, snapshot }: WorktreeRecord, shared: string) {
  if (!snapshot?.head || (await currentBranch(git)) !== worktree.branch) return undefined;
  return (await isAncestor(git, shared, snapshot.head)) ? snapshot.head : undefined;
}

/** Commits the change set on top of `onto`. A file that conflicts stays as it is in `onto`. */
export async function applyOnto(git: Git, changeSet: CommitRange, onto: string): Promise<string> {
  const { tree, conflicts } = await mergeTrees(git, onto, changeSet);
  const changes = conflicts.length > 0 ? await treeChanges(git, onto, tree) : [];
  const undone = changes.filter(({ path }) => conflicts.includes(path));
  const entries = new Map(undone.map(({ path, before }) => [path, before]));
  return commitTree(git, await replaceEntries(git, tree, entries), [onto], 'Starting point of the task');
}

/** The tips of the user's history, which the task may have merged or rebased on. */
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

/** The newest ancestor that the first commit has in common with any of the others. */
async function mergeBase(git: Git, commits: string[]): Promise<string | undefined> {
  if (commits.length < 2) return undefined;
  return (await git.text(['merge-base', ...commits], { allow: [1] })) || undefined;
}
