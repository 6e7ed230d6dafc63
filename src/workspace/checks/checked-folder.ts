// Reads the files of a task's folder into git trees, before the task and after it. Whatever has to be stored for a task
// that works in place goes into errand's home, so the user's repository is only read.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, realpath } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { errandHome } from '../../config/home.ts';
import type { StartingFiles } from '../../core/checks/evidence.ts';
import { ErrandError } from '../../core/errors.ts';
import type { Environment } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { isIgnored } from '../changes/git-status.ts';
import { CACHE_FOLDERS, statOf, writeWhole } from '../files.ts';
import { captureFiles, decodeRaw, rawFields, withIndexCopy, withOwnObjects } from '../git/capture.ts';
import { type Git, openGit } from '../git/open.ts';
import { findRepository } from '../git/repository.ts';
import { replaceEntries, resolveRevision, treeChanges } from '../git/trees.ts';
import { openWorktree, readChanges } from '../worktree/changes.ts';
import { requireRecord, type WorktreeRecord } from '../worktree/records.ts';
import { objectStoresFolder } from './storage.ts';

/** The folder in which a task's check runs. */
export interface CheckedFolder {
  /** git for the checkout around the folder. It stores new objects in `objects`. */
  git: Git;
  objects: string;
  /** The task's folder, from the top of the checkout. It is empty for the top itself. */
  subfolder: string;
  /** False for a plain folder, for which errand keeps a repository of its own. */
  isRepository: boolean;
  /** The task's own worktree, if it has one. */
  worktree: WorktreeRecord | undefined;
  /** Pathspecs of files that are read even if git ignores them. */
  forced: string[];
  env: Environment;
}

/** What is known of the task that this task goes on from. */
export interface EarlierWork {
  /** Undefined if that task had no check. */
  start: StartingFiles | undefined;
  endedAt: number;
  /** Paths from the task's folder. */
  filesModified: string[];
}

/** An untracked file that is larger than this is data. It is copied like an ignored file, and never stored. */
const LARGEST_STORED_FILE = 20e6;
const MOST_STORED = { files: 20_000, bytes: 500e6 };

export async function openCheckedFolder(
  folder: string,
  worktree: Worktree | undefined,
  env: Environment,
  signal: AbortSignal,
): Promise<CheckedFolder> {
  const real = await realpath(folder);
  const record = worktree && requireRecord(worktree, env);
  // In place, no filter runs: a filter may be a script of the project, which the task can change.
  const own = record ? await openWorktree(record, env, signal) : await openCheckout(real, env, signal);
  const project = createHash('sha256').update(own?.repository.commonDir ?? real);
  const store = join(objectStoresFolder(errandHome(env)), project.digest('hex').slice(0, 16));
  const objects = join(store, 'objects');
  await mkdir(objects, { recursive: true, mode: 0o700 });
  const git = own ? await withOwnObjects(own, objects) : await openPlainFolder(real, store, env, signal);
  const subfolder = relative(git.repository.top, real);
  return { git, objects, subfolder, isRepository: own !== undefined, worktree: record, forced: [], env };
}

async function openCheckout(folder: string, env: Environment, signal: AbortSignal): Promise<Git | undefined> {
  const repository = findRepository(folder);
  const git = repository && (await openGit(repository, env, { signal }));
  return git && !(await isIgnored(git, folder)) ? git : undefined;
}

async function openPlainFolder(top: string, gitDir: string, env: Environment, signal: AbortSignal): Promise<Git> {
  if (!existsSync(join(gitDir, 'HEAD'))) {
    for (const name of ['refs', 'info']) await mkdir(join(gitDir, name), { recursive: true });
    const ignored = [...CACHE_FOLDERS, 'target', '.errand'].map((name) => `${name}/\n`);
    await writeWhole(join(gitDir, 'info/exclude'), ignored.join(''));
    await writeWhole(join(gitDir, 'HEAD'), 'ref: refs/heads/main\n');
  }
  return openGit({ top, gitDir, commonDir: gitDir }, env, { signal });
}

/**
 * Notes the files that the task starts from. A task that goes on from an earlier task starts from the same files as
 * that task. Otherwise a resume would take the earlier task's changes to the checks for the user's own.
 */
export async function noteStartingFiles(folder: CheckedFolder, earlier?: EarlierWork): Promise<StartingFiles> {
  const { git, worktree } = folder;
  const at = Date.now();
  const { tree, base } = await readPresentFiles(folder);
  const head = await resolveRevision(git, 'HEAD');
  if (worktree) return { tree: base ?? tree, head, at: earlier?.start?.at ?? at };
  // The earlier files may have been pruned, or the task may have moved to another folder.
  const undone = earlier && (await withoutChangesOf(earlier, folder, tree).catch(() => undefined));
  return undone ? { tree: undone, head, at: earlier.start?.at ?? at } : { tree, head, at };
}

/**
 * Undoes what the earlier task changed. What has been changed since it ended is the user's doing, and stays. If that task
 * noted no files, those that it modified are taken from the last commit.
 */
async function withoutChangesOf(earlier: EarlierWork, { git, subfolder }: CheckedFolder, tree: string) {
  const { top } = git.repository;
  const changedAt = (path: string): number => statOf(path)?.ctimeMs ?? changedAt(dirname(path));
  const isEarlierChange = (path: string) => {
    const wasModified = earlier.filesModified.includes(relative(subfolder, path));
    if (wasModified && !statOf(join(top, path))) return true;
    return (wasModified || earlier.start !== undefined) && changedAt(join(top, path)) <= earlier.endedAt;
  };
  const changes = (await treeChanges(git, earlier.start?.tree ?? 'HEAD', tree)).filter((each) =>
    isEarlierChange(decodeRaw(each.path)),
  );
  return replaceEntries(git, tree, new Map(changes.map(({ path, before }) => [path, before])));
}

/** A tree of the files as they are. In a worktree, `base` is a tree of those files without the task's own changes. */
export async function readPresentFiles(folder: CheckedFolder): Promise<{ tree: string; base?: string }> {
  const { git, worktree, env } = folder;
  if (worktree) {
    const { tree, base } = await readChanges(worktree, env);
    return { tree, base: await resolveRevision(git, `${base}^{tree}`) };
  }
  const listIgnored = ['ls-files', '-z', '-o', '-i', '--exclude-standard', '--', ...folder.forced];
  const forced = folder.forced.length > 0 ? await rawFields(git, listIgnored) : [];
  const leaveOut = sizeGuard(git.repository.top);
  const index = join(git.repository.gitDir, 'index');
  return withIndexCopy(git, index, (copy) => captureFiles(copy, { forced, leaveOut }));
}

export function isTooLargeToStore(path: string): boolean {
  return (statOf(path)?.size ?? 0) > LARGEST_STORED_FILE;
}

/** Tells which files are too large to store, and throws once the others add up to too much. */
function sizeGuard(top: string): (path: string) => boolean {
  const stored = { files: 0, bytes: 0 };
  return (path) => {
    if (isTooLargeToStore(join(top, path))) return true;
    stored.files++;
    stored.bytes += statOf(join(top, path))?.size ?? 0;
    if (stored.files <= MOST_STORED.files && stored.bytes <= MOST_STORED.bytes) return false;
    const limit = `${MOST_STORED.files.toLocaleString('en')} files or ${MOST_STORED.bytes / 1e6} MB`;
    throw new ErrandError('limit_exceeded', `${top} has more than ${limit} that git neither tracks nor ignores`);
  };
}
