import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants, existsSync, mkdirSync, realpathSync, statSync } from 'node:fs';
import { chmod, readdir, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Environment } from '../core/settings.ts';

/** `mkdir -p`. Node's `recursive` option loops for ever in a folder that allows no new entries, such as /proc. */
export function makeFolders(path: string, mode?: number): void {
  const parent = dirname(path);
  if (parent !== path && !existsSync(parent)) makeFolders(parent, mode);
  try {
    mkdirSync(path, { mode });
  } catch (error) {
    // The trailing dot makes the test fail if the path is a file and not a folder.
    if (!existsSync(`${path}/.`)) throw error;
  }
}

/** The real path of an absolute path, whose last parts need not exist yet. */
export function resolveLinks(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : join(resolveLinks(dirname(path)), basename(path));
}

/** The path with its links resolved, or undefined if the path is missing or cannot be reached. */
export function realPath(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

export function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
}

/** Whether this user may write in the folder, or may make it if it is not there. */
export function isWritable(folder: string): boolean {
  if (!existsSync(`${folder}/.`)) return folder !== '/' && isWritable(dirname(folder));
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** `rm -rf`, which also deletes the read-only folders that tools such as Go leave behind. */
export async function deleteAll(path: string): Promise<void> {
  try {
    await rm(path, { recursive: true, force: true });
  } catch {
    await makeWritable(path);
    await rm(path, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** `deleteAll` for a folder that may hold a whole project, for which Node's `rm` takes several times as long as the system's. */
export async function deleteLargeFolder(path: string, env: Environment): Promise<void> {
  if (existsSync(path))
    await once(spawn('/bin/rm', ['-rf', '--', path], { env, stdio: 'ignore' }), 'close').catch(() => {});
  await deleteAll(path);
}

async function makeWritable(folder: string): Promise<void> {
  await chmod(folder, 0o700).catch(() => {});
  for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
    if (entry.isDirectory()) await makeWritable(join(folder, entry.name));
  }
}
