import { chmodSync, chownSync, linkSync, mkdirSync, readdirSync, renameSync, rmdirSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { statOf } from '../../files.ts';
import { decoded, foldersAbove, type RawPath, rawJoin } from '../../git/capture.ts';

// Puts a merge's files into the checkout, and takes them out again. The new files are written beforehand, and the old
// ones are kept until the end, so each step here is a rename that needs no room on the disk and can be reversed.
// It is all synchronous, so that no signal handler can end the process between two files.

/** One file of a merge. A stamp tells one state of a file from any other. */
export interface FileChange {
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
  changes: FileChange[];
  /** The folders that have to be made, outer ones first. */
  folders: RawPath[];
}

/** A file is no longer as it was when the merge was worked out. */
export class ChangedMeanwhile extends Error {
  constructor(path: RawPath) {
    super(`${decoded(path)} kept changing during the merge`);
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
    else if (stampOf(target) !== before) throw new ChangedMeanwhile(path);
    if (before !== undefined && (after === undefined || !isLinked(target, saved))) renameSync(target, saved);
    if (after !== undefined) renameSync(stagedFile(staging, path), target);
  }
  // An editor may have written to a file between its check and its replacement.
  const raced = changes.find(
    ({ before }, index) => before !== undefined && stampOf(savedFile(staging, index)) !== before,
  );
  if (raced) throw new ChangedMeanwhile(raced.path);
}

/**
 * Reverses as much of a swap as has happened, and can itself be cut off and repeated. A merged file that the user has
 * edited since is left as it is, and its path is given back.
 */
export function undoSwap(swap: Swap): RawPath[] {
  const lastFirst = [...swap.changes.entries()].reverse();
  const edited = lastFirst.filter(([index, change]) => !takeBack(swap, index, change));
  for (const folder of swap.folders.toReversed()) removeIfEmpty(rawJoin(swap.top, folder));
  const remade = lastFirst.filter(([index, change]) => !putBack(swap, index, change));
  return [...edited, ...remade].map(([, { path }]) => path);
}

/** Takes a merged file out of the checkout again. False if the user has edited it since. */
function takeBack({ top, staging }: Swap, index: number, { path, before, after }: FileChange): boolean {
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
function putBack({ top, staging }: Swap, index: number, { path, before, after }: FileChange): boolean {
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
export function setAccess(file: Buffer, mode: number, owner?: { uid: number; gid: number }): void {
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
function isLinked(target: Buffer, saved: string): boolean {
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
    else if (!stats.isDirectory()) throw new ChangedMeanwhile(folder);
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
