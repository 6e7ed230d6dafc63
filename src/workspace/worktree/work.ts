import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import { resolveLinks } from '../../disk/folders.ts';
import { statOf } from '../files.ts';
import { type Capture, captureFiles, rawFields, withIndexCopy } from '../git/capture.ts';
import { type Git, openGit } from '../git/open.ts';
import { filteredAmong, plainTree } from '../git/plain-text.ts';
import { withOwnObjects, withScratch } from '../git/scratch.ts';
import { commitTree, treeChanges } from '../git/trees.ts';
import { savedAttributes } from './filters.ts';
import { recordFile, repositoryOf, type Step, type WorktreeRecord } from './records.ts';
import { startingPoint } from './starting-point.ts';

/** A worktree's files as they are now: committed, uncommitted and untracked alike. */
export interface Work extends Capture {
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

export async function readWork(record: WorktreeRecord, env: Environment): Promise<Work> {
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
  const leaveOut = (path: string) => isSupplied(record, path);
  return { git, base, ...(await withIndexCopy(git, index, (copy) => captureFiles(copy, { forced, leaveOut }))) };
}

export async function stepOf({ worktree }: WorktreeRecord, { git, base, tree }: Work): Promise<Step> {
  const { path, branch } = worktree;
  return { path, base, work: await commitTree(git, tree, [base], `Work of ${branch}`) };
}

/** Runs `use` on the two sides of the work, with filtered files as the text that people see. */
export async function inPlainText<T>(work: Work, use: (git: Git, from: string, to: string) => Promise<T>): Promise<T> {
  const { git, base, tree } = work;
  const changed = (await treeChanges(git, base, tree)).map(({ path }) => path);
  const filtered = await filteredAmong(git, changed);
  if (filtered.length === 0) return use(git, base, tree);
  return withScratch(async (scratch) => {
    const own = await withOwnObjects(git, join(scratch, 'objects'));
    return use(own, await plainTree(own, base, filtered, scratch), await plainTree(own, tree, filtered, scratch));
  });
}

/** Whether a path of the worktree came from the user's checkout, as a copy or through a link, and so is no work. */
export function isSupplied({ worktree, origin, supplies }: WorktreeRecord, path: string): boolean {
  if (supplies?.dependencies.some((folder) => isWithin(folder, path))) return true;
  const stats = statOf(join(worktree.path, path));
  if (stats && stats.ctimeMs === supplies?.included[path]) return true;
  // Merged, such a link would replace the very thing that it leads to.
  const twin = join(origin.top, path);
  const isLink = stats?.isSymbolicLink() === true && !statOf(twin)?.isSymbolicLink() && existsSync(twin);
  return isLink && resolveLinks(join(worktree.path, path)) === twin;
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
