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
import { isWritable } from '../../../disk/folders.ts';
import { statOf } from '../../files.ts';
import { decodeRaw, foldersAbove, type RawPath, rawJoin, toStdin } from '../../git/capture.ts';
import { ABSENT_MODE, SUBMODULE_MODE, type TreeChange, type TreeEntry, treeChanges } from '../../git/trees.ts';
import type { MergePlan } from './plan.ts';

interface StagingOptions {
  staging: string;
  /** The top of the task's worktree, whose files have modes that git does not keep. */
  worktree: string;
  /** By the file system's clock, a moment before the checkout's files were read. */
  readAt: number;
}

const EXECUTABLE = '100755';

/** Writes every new file of a merge beside the checkout, which stays as it is. A full disk shows here. */
export async function stageMerge({ git, current, merged }: MergePlan, options: StagingOptions): Promise<Swap> {
  const { top } = git.repository;
  const { staging, readAt } = options;
  const all = await treeChanges(git, current, merged);
  const deleted = all.filter(({ before, after }) => isFile(before) && !isFile(after));
  const written = all.filter(({ after }) => isFile(after));

  const files = join(staging, 'new');
  await mkdir(files);
  const writer = git.with({ files, index: join(staging, 'merged-index') });
  await writer.run(['read-tree', merged]);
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
 * git keeps only whether a file is executable. A file keeps the rest of the mode that the user gave it, less the
 * rights that the task took away, which a new file lacks too.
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
  if (before.mode !== after.mode) mode = after.mode === EXECUTABLE ? mode | ((mode & 0o444) >> 2) : mode & ~0o111;
  setOwnerAndMode(file, mode & ~permissionsRemovedByTask(worktree, path), usersFile);
}

/** git made the worktree's `.git` file along with the others, so it has the mode that they all began with. */
function permissionsRemovedByTask(worktree: string, path: RawPath): number {
  const [usual, own] = [statOf(join(worktree, '.git')), statOf(rawJoin(worktree, path))];
  const bits = usual?.isFile() && own?.isFile() ? usual.mode & ~own.mode & 0o666 : 0;
  // Whoever may no longer read it may not run it either.
  return bits | ((bits & 0o444) >> 2);
}

// Puts a merge's files into the checkout, and takes them out again. The new files are written beforehand, and the old
// ones are kept until the end, so each step here is a rename that needs no room on the disk and can be reversed.
// It is all synchronous, so that no signal handler can end the process between two files.

/** One file of a merge. A stamp tells one state of a file from any other. */
export interface SwappedFile {
  path: RawPath;
  /** The stamp of the user's file that is replaced or deleted. */
  before?: string;
  /** The stamp of the file that takes its place. */
  after?: string;
}

export interface Swap {
  /** The top of the checkout. */
  top: string;
  /** On the same file system. It holds the new files under `new/PATH`, and the replaced ones under `old/INDEX`. */
  staging: string;
  /** Deletions first, so that a folder can take the place of a file and the reverse. */
  changes: SwappedFile[];
  /** The folders that have to be made, outer ones first. */
  folders: RawPath[];
}

/** A file is no longer as it was when the merge was worked out. */
export class ConcurrentEditError extends Error {
  constructor(path: RawPath) {
    super(`${decodeRaw(path)} kept changing during the merge`);
  }
}

/** Survives a rename and a new hard link, and no write. */
export function stampOf(file: Buffer | string): string | undefined {
  const stats = statOf(file);
  return stats && `${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.mode}`;
}

export function stagedFile(staging: string, path: RawPath): Buffer {
  return rawJoin(join(staging, 'new'), path);
}

/** Throws if it cannot finish. `undoSwap` then puts everything back. */
export function applySwap(swap: Swap): void {
  const { top, staging, changes } = swap;
  mkdirSync(join(staging, 'old'));
  for (const [index, { path, before, after }] of changes.entries()) {
    const [target, saved] = [rawJoin(top, path), savedFile(staging, index)];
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
 * Reverses as much of a swap as has happened, and can itself be cut off and repeated. A merged file that the user has
 * edited since is left as it is, and its path is given back.
 */
export function undoSwap(swap: Swap): RawPath[] {
  const lastFirst = [...swap.changes.entries()].reverse();
  const edited = lastFirst.filter(([index, change]) => !removeMergedFile(swap, index, change));
  for (const folder of swap.folders.toReversed()) removeIfEmpty(rawJoin(swap.top, folder));
  const remade = lastFirst.filter(([index, change]) => !restoreSavedFile(swap, index, change));
  return [...edited, ...remade].map(([, { path }]) => path);
}

/** Takes a merged file out of the checkout again. False if the user has edited it since. */
function removeMergedFile({ top, staging }: Swap, index: number, { path, before, after }: SwappedFile): boolean {
  const [target, saved] = [rawJoin(top, path), savedFile(staging, index)];
  if (after === undefined || statOf(stagedFile(staging, path))) return true;
  const isUndone = before === undefined ? statOf(target)?.isDirectory() !== false : !statOf(saved);
  if (isUndone) return true;
  if (stampOf(target) !== after) return false;
  if (before === undefined) unlinkSync(target);
  else renameSync(saved, target);
  return true;
}

/** Returns what was moved away with nothing put in its place. False if the user has made something else there. */
function restoreSavedFile({ top, staging }: Swap, index: number, { path, before, after }: SwappedFile): boolean {
  const [target, saved] = [rawJoin(top, path), savedFile(staging, index)];
  const wasReplaced = before !== undefined && after !== undefined && !statOf(stagedFile(staging, path));
  if (!statOf(saved) || wasReplaced) return true;
  const isBlocked = foldersAbove(path).some((folder) => statOf(rawJoin(top, folder))?.isDirectory() === false);
  // Beside a file that was still to be replaced, the saved one is only a second link to it.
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

/** Gives a new file the owner and mode that it is to have in the checkout. */
export function setOwnerAndMode(file: Buffer, mode: number, owner?: { uid: number; gid: number }): void {
  try {
    if (owner) chownSync(file, owner.uid, owner.gid);
  } catch {
    // Only root may give a file away.
  }
  chmodSync(file, mode);
}

function savedFile(staging: string, index: number): string {
  return join(staging, 'old', String(index));
}

/** A hard link saves a file and leaves it in its place. Not every file system has them. */
function tryHardLink(target: Buffer, saved: string): boolean {
  // On macOS, a hard link to a symbolic link would be one to its target.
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
    // It holds something, or it is gone already.
  }
}
