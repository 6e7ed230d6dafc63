import {
  chmodSync,
  chownSync,
  linkSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmdirSync,
  type Stats,
  unlinkSync,
} from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isWritable } from '../../../processes/folders.ts';
import { statOf } from '../../files.ts';
import { decodeRaw, foldersAbove, type RawPath, rawFields, rawJoin, toStdin } from '../../git/capture.ts';
import {
  ABSENT_MODE,
  indexLine,
  putInIndex,
  SUBMODULE_MODE,
  type TreeChange,
  type TreeEntry,
  treeChanges,
} from '../../git/trees.ts';
import type { MergePlan } from './plan.ts';

// Puts a merge's files into the checkout, and can take them out again. The new files are staged beforehand, and the old
// files are kept until the end, so each step of the swap is a rename that needs no disk space and can be reversed. The
// swap and its undo are synchronous, so that no signal handler can end the process between two files.

/** One file of a merge, as stored in the journal. A stamp (see `stampOf`) identifies one state of a file. */
interface SwappedFile {
  path: RawPath;
  /** The stamp of the user's file that is replaced or deleted. */
  before?: string;
  /** The stamp of the file that takes its place. Unset if the merge deletes the file. */
  after?: string;
}

export interface Swap {
  /** The top of the checkout. */
  top: string;
  /**
   * A folder on the checkout's file system, with the new files under `new/PATH` and the replaced files under
   * `old/INDEX`.
   */
  staging: string;
  /** Deletions come first, so that a folder can take the place of a file, and a file the place of a folder. */
  changes: SwappedFile[];
  /** The folders that have to be made, outer ones first. */
  folders: RawPath[];
}

/** A file in the checkout has changed since the merge was planned. */
export class ConcurrentEditError extends Error {
  constructor(path: RawPath) {
    super(`${decodeRaw(path)} kept changing during the merge`);
  }
}

interface StagingOptions {
  staging: string;
  /** The top folder of the task's worktree, whose files have permissions that git does not store. */
  worktree: string;
  /** A moment before the checkout's files were read, by the file system's clock. */
  readAt: number;
}

const EXECUTABLE = '100755';

/** Writes every new file of a merge into the staging folder. A full disk fails here, before the checkout is touched. */
export async function stageMerge({ git, current, merged }: MergePlan, options: StagingOptions): Promise<Swap> {
  const { top } = git.repository;
  const { staging, readAt } = options;
  const all = await treeChanges(git, current, merged);
  const deleted = all.filter(({ before, after }) => isFile(before) && !isFile(after));
  const written = all.filter(({ after }) => isFile(after));

  const files = join(staging, 'new');
  await mkdir(files);
  const writer = git.with({ files, index: join(staging, 'merged-index') });
  // To write the files, git needs only them and the attributes that apply. A whole index would take far longer to make.
  const attributes = await rawFields(git, ['ls-files', '-z', '--stage', '--', ':(glob)**/.gitattributes']);
  await putInIndex(writer, [...attributes, ...all.map(({ path, after }) => indexLine(path, after))]);
  await writer.run(['checkout-index', '-z', '--stdin'], { input: toStdin(written.map(({ path }) => path)) });

  const movedFrom = new Map(deleted.map(({ path, before }) => [before.id, path]));
  const changes = [...deleted, ...written].map((change): SwappedFile => {
    const { path, before, after } = change;
    const old = isFile(before) ? statOf(rawJoin(top, path)) : undefined;
    const stamp = old && stampOf(rawJoin(top, path));
    if ((statOf(rawJoin(top, path))?.ctimeMs ?? 0) >= readAt && old) throw new ConcurrentEditError(path);
    if (!isFile(after)) return { path, before: stamp };
    keepPermissions(change, old ?? statOf(rawJoin(top, movedFrom.get(after.id) ?? path)), options);
    return { path, before: stamp, after: stampOf(stagedFile(staging, path)) };
  });
  const above = new Set(written.flatMap(({ path }) => foldersAbove(path)));
  const folders = [...above].filter((folder) => !statOf(rawJoin(top, folder))?.isDirectory());
  return { top, staging, changes, folders };
}

/** The files of a merge whose folders the user may not write. */
export function unwritableFiles({ top, changes }: Swap): string[] {
  return changes.map(({ path }) => decodeRaw(path)).filter((file) => !isWritable(dirname(join(top, file))));
}

function isFile({ mode }: TreeEntry): boolean {
  return mode !== ABSENT_MODE && mode !== SUBMODULE_MODE;
}

/**
 * Sets a staged file's permissions. git stores only whether a file is executable, so the other bits come from the
 * user's file. Permissions that the task removed are removed here too, also from a new file.
 */
function keepPermissions(
  { path, before, after }: TreeChange,
  old: Stats | undefined,
  { staging, worktree }: StagingOptions,
): void {
  const file = stagedFile(staging, path);
  const staged = statOf(file);
  if (!staged?.isFile()) return;
  const usersFile = old?.isFile() ? old : undefined;
  let mode = (usersFile ?? staged).mode & 0o7777;
  if (before.mode !== after.mode) {
    const executeWhereReadable = (mode & 0o444) >> 2;
    mode = after.mode === EXECUTABLE ? mode | executeWhereReadable : mode & ~0o111;
  }
  setOwnerAndMode(file, mode & ~permissionsRemovedByTask(worktree, path), usersFile);
}

/** Gives a new file the owner and mode that it is to have in the checkout. */
function setOwnerAndMode(file: Buffer, mode: number, owner?: { uid: number; gid: number }): void {
  try {
    if (owner) chownSync(file, owner.uid, owner.gid);
  } catch {
    // Only root may give a file away.
  }
  chmodSync(file, mode);
}

/**
 * The permission bits that the task removed from a file. git made the worktree's `.git` file along with the other
 * files, so `.git` shows the mode that they all began with.
 */
function permissionsRemovedByTask(worktree: string, path: RawPath): number {
  const usual = statOf(join(worktree, '.git'));
  const own = statOf(rawJoin(worktree, path));
  const bits = usual?.isFile() && own?.isFile() ? usual.mode & ~own.mode & 0o666 : 0;
  // Whoever may no longer read the file may not run it either.
  return bits | ((bits & 0o444) >> 2);
}

/** Identifies a state of a file. The stamp changes with any write, but not with a rename or a new hard link. */
function stampOf(file: Buffer | string): string | undefined {
  const stats = statOf(file);
  return stats && `${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.mode}`;
}

function stagedFile(staging: string, path: RawPath): Buffer {
  return rawJoin(join(staging, 'new'), path);
}

/** Moves the staged files into the checkout. If this throws, `undoSwap` puts everything back. */
export function applySwap(swap: Swap): void {
  const { top, staging, changes } = swap;
  mkdirSync(join(staging, 'old'));
  for (const [index, { path, before, after }] of changes.entries()) {
    const target = rawJoin(top, path);
    const saved = savedFile(staging, index);
    if (after !== undefined) makeFoldersAbove(top, path);
    if (before === undefined && holdsNoFile(target)) renameSync(target, saved);
    else if (stampOf(target) !== before) throw new ConcurrentEditError(path);
    if (before !== undefined && (after === undefined || !tryHardLink(target, saved))) renameSync(target, saved);
    if (after !== undefined) renameSync(stagedFile(staging, path), target);
  }
  // An editor may have written to a file between its check and its replacement.
  const raced = changes.find(
    ({ before }, index) => before !== undefined && stampOf(savedFile(staging, index)) !== before,
  );
  if (raced) throw new ConcurrentEditError(raced.path);
}

/**
 * Reverses as much of a swap as has happened, and can itself be interrupted and repeated. A merged file that the user
 * has edited since is left as it is. Returns the paths of such files.
 */
export function undoSwap(swap: Swap): RawPath[] {
  const lastFirst = [...swap.changes.entries()].reverse();
  const edited = lastFirst.filter(([index, change]) => !removeMergedFile(swap, index, change));
  for (const folder of swap.folders.toReversed()) removeIfEmpty(rawJoin(swap.top, folder));
  const remade = lastFirst.filter(([index, change]) => !restoreSavedFile(swap, index, change));
  return [...edited, ...remade].map(([, { path }]) => path);
}

/** Takes a merged file out of the checkout again. Returns false if the user has edited the file since. */
function removeMergedFile({ top, staging }: Swap, index: number, { path, before, after }: SwappedFile): boolean {
  const target = rawJoin(top, path);
  const saved = savedFile(staging, index);
  if (after === undefined || statOf(stagedFile(staging, path))) return true;
  const isUndone = before === undefined ? statOf(target)?.isDirectory() !== false : !statOf(saved);
  if (isUndone) return true;
  if (stampOf(target) !== after) return false;
  if (before === undefined) unlinkSync(target);
  else renameSync(saved, target);
  return true;
}

/** Restores a file that was moved away and not replaced. Returns false if the user has put something else there. */
function restoreSavedFile({ top, staging }: Swap, index: number, { path, before, after }: SwappedFile): boolean {
  const target = rawJoin(top, path);
  const saved = savedFile(staging, index);
  const wasReplaced = before !== undefined && after !== undefined && !statOf(stagedFile(staging, path));
  if (!statOf(saved) || wasReplaced) return true;
  const isBlocked = foldersAbove(path).some((folder) => statOf(rawJoin(top, folder))?.isDirectory() === false);
  // If the file was still waiting to be replaced, the saved file is only a second hard link to it, and nothing is lost.
  if (statOf(target) || isBlocked) return after !== undefined;
  makeFoldersAbove(top, path);
  renameSync(saved, target);
  return true;
}

/** As git does, removes the folders that a finished merge has left empty. */
export function removeEmptiedFolders({ top, changes }: Swap): void {
  const emptied = changes.filter(({ after }) => after === undefined).flatMap(({ path }) => foldersAbove(path));
  const deepestFirst = [...new Set(emptied)].sort((a, b) => b.length - a.length);
  for (const folder of deepestFirst) removeIfEmpty(rawJoin(top, folder));
}

function savedFile(staging: string, index: number): string {
  return join(staging, 'old', String(index));
}

/** Saves a file by a hard link, which leaves the file in place. Returns false if that is not possible here. */
function tryHardLink(target: Buffer, saved: string): boolean {
  // On macOS, a hard link to a symbolic link would link to its target instead.
  if (!statOf(target)?.isFile()) return false;
  try {
    linkSync(target, saved);
    return true;
  } catch {
    return false;
  }
}

function makeFoldersAbove(top: string, path: RawPath): void {
  for (const folder of foldersAbove(path)) {
    const stats = statOf(rawJoin(top, folder));
    if (!stats) mkdirSync(rawJoin(top, folder));
    else if (!stats.isDirectory()) throw new ConcurrentEditError(folder);
  }
}

function holdsNoFile(folder: Buffer): boolean {
  if (!statOf(folder)?.isDirectory()) return false;
  return readdirSync(folder, 'buffer').every((name) => holdsNoFile(Buffer.concat([folder, Buffer.from('/'), name])));
}

function removeIfEmpty(folder: Buffer): void {
  try {
    rmdirSync(folder);
  } catch {
    // The folder is not empty, or is gone already.
  }
}
