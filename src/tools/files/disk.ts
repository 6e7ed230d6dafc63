import { randomUUID } from 'node:crypto';
import { constants, readlinkSync, type Stats } from 'node:fs';
import { access, type FileHandle, open, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf } from '../../core/errors.ts';
import { makeFolders } from '../../processes/folders.ts';

/** Returns undefined if there is nothing at the path. */
export async function statOf(path: string): Promise<Stats | undefined> {
  try {
    return await stat(path);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** Refuses anything but a file, because reading a FIFO or a device could block for ever or never reach an end. */
export function requireRegularFile(stats: Stats, shownPath: string): void {
  if (stats.isFile()) return;
  throw new Error(`${shownPath} is ${stats.isDirectory() ? 'a folder' : 'a pipe, socket or device'}, not a file.`);
}

/** Opens a real path that `PathGuard` has approved, for the duration of `read`. */
export async function withOpenFile<T>(path: string, read: (handle: FileHandle) => Promise<T>): Promise<T> {
  const handle = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    requireLocation(handle, path);
    return await read(handle);
  } finally {
    await handle.close();
  }
}

/**
 * Replaces the file at an approved real path in one step, keeping its mode and owner. So a crash or a full disk
 * leaves the old content, and a hard link to the file from outside the task's folder is not written through.
 */
export async function replaceFile(path: string, bytes: Buffer, old: Stats | undefined): Promise<void> {
  if (old) await access(path, constants.W_OK);
  else makeFolders(dirname(path));
  const draft = join(dirname(path), `.errand-${randomUUID()}`);
  const handle = await open(draft, 'wx', old?.mode);
  try {
    requireLocation(handle, draft);
    await handle.writeFile(bytes);
    if (old) {
      // Only root may change a file's owner, so a failure is ignored.
      await handle.chown(old.uid, old.gid).catch(() => {});
      await handle.chmod(old.mode);
    }
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  } finally {
    await handle.close();
  }
}

const pendingChanges = new Map<string, Promise<unknown>>();

/**
 * Runs the changes to one real path one at a time, across all tasks of this process, so that no change undoes another.
 */
export async function withFileLock<T>(path: string, change: () => Promise<T>): Promise<T> {
  const current = (pendingChanges.get(path) ?? Promise.resolve()).then(change, change);
  pendingChanges.set(path, current);
  try {
    return await current;
  } finally {
    if (pendingChanges.get(path) === current) pendingChanges.delete(path);
  }
}

/**
 * Checks which file was really opened, because a background job could swap a folder for a link after `PathGuard`
 * approved the path. Only Linux can tell.
 */
function requireLocation(handle: FileHandle, path: string): void {
  if (process.platform !== 'linux') return;
  const opened = readlinkSync(`/proc/self/fd/${handle.fd}`);
  if (opened !== path && opened !== `${path} (deleted)`) throw new Error(`${path} moved while it was being opened.`);
}
