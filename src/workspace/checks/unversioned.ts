// The files of a task's folder that no tree holds: ignored files, dependencies, submodules and very large files. errand
// cannot put these back as they were. It can tell by their times which of them a task has written, and leave those out.
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import { listSubmodules } from '../changes/git-status.ts';
import { CACHE_FOLDERS, isByProduct, statOf } from '../files.ts';
import { foldersAbove } from '../git/capture.ts';
import type { Git } from '../git/open.ts';
import { isDependency, listUnversioned, outermost } from '../worktree/prepare/unversioned.ts';
import { type CheckedFolder, isTooLargeToStore } from './checked-folder.ts';

/** Paths start at the top of the checkout. */
export interface UnversionedFiles {
  /** Installed packages, which a copy gets in the same way as a worktree. */
  dependencies: string[];
  /** Other files and folders that a copy gets, each with the files that it holds. */
  extras: { path: string; files: string[] }[];
  /** What is too large to copy, or works only where it is. */
  leftOut: string[];
  /** git keeps no empty folder, but tests may need one to write to. */
  emptyFolders: string[];
}

const MOST_COPIED = { files: 20_000, bytes: 500e6 };
/** Maven and Cargo fill this folder anew. A copy would bring along what they compiled from the task's tests. */
const COMPILED_FOLDER = 'target';
/** A package manager rewrites one of these whenever it installs something. */
const INSTALL_RECORD =
  /\/(\.package-lock\.json|\.modules\.yaml|\.yarn-(state\.yml|integrity)|\.pnp\.cjs|modules\.txt|installed\.json)$|\.dist-info\//;
/** What test runners write among the packages as they run. */
const CACHE_AMONG_PACKAGES = /^(__pycache__|\.(?!bin$|pnpm$).+)$/;

export async function listUnversionedFiles({ git }: CheckedFolder): Promise<UnversionedFiles> {
  const { top } = git.repository;
  const [{ ignored, installed, nested }, submodules, untracked] = await Promise.all([
    listUnversioned(top, [git]),
    listSubmodules(git, top),
    git.fields(['ls-files', '-z', '-o', '--exclude-standard']),
  ]);
  const entries = [
    ...[...ignored, ...installed, ...nested].map((entry) => entry.replace(/\/$/, '')),
    ...submodules.map((path) => path.slice(top.length + 1)),
    ...untracked.filter((path) => isTooLargeToStore(join(top, path))),
  ];
  const found: UnversionedFiles = { dependencies: [], extras: [], leftOut: [], emptyFolders: [] };
  const room = { ...MOST_COPIED };
  for (const path of outermost(entries)) {
    const name = basename(path);
    if ([...foldersAbove(path), path].some((folder) => isDependency(top, folder))) found.dependencies.push(path);
    else if (isByProduct(path) || CACHE_FOLDERS.has(name) || name === COMPILED_FOLDER) continue;
    else await addExtra(found, top, path, room);
  }
  return { ...found, emptyFolders: await emptyFolders(git, new Set(entries)) };
}

async function emptyFolders(git: Git, skipped: Set<string>): Promise<string[]> {
  const untracked = await git.fields(['ls-files', '-z', '-o', '--directory', '--exclude-standard']);
  const folders = untracked.flatMap((entry) => (entry.endsWith('/') ? entry.slice(0, -1) : []));
  const empty: string[] = [];
  for (const folder of folders) {
    if (skipped.has(folder)) continue;
    const entries = await readdir(join(git.repository.top, folder), { withFileTypes: true }).catch(() => []);
    if (entries.length === 0) empty.push(folder);
    for (const entry of entries) if (entry.isDirectory()) folders.push(`${folder}/${entry.name}`);
  }
  return empty;
}

async function addExtra(found: UnversionedFiles, top: string, path: string, room: typeof MOST_COPIED): Promise<void> {
  const files: string[] = [];
  let bytes = 0;
  // CMake's build folder names the sources by their absolute paths, so a copy of it would build the original.
  let fits = !existsSync(join(top, path, 'CMakeCache.txt'));
  for await (const file of filesBelow(top, path, (name) => name === '.git')) {
    bytes += statOf(join(top, file))?.size ?? 0;
    fits &&= files.push(file) <= room.files && bytes <= room.bytes;
    if (!fits) return void found.leftOut.push(path);
  }
  room.files -= files.length;
  room.bytes -= bytes;
  found.extras.push({ path, files });
}

/** The files among the installed packages that were written after `since` by something other than a package manager. */
export async function editedDependencies(top: string, dependencies: string[], since: number): Promise<string[]> {
  const written: string[] = [];
  for (const folder of dependencies.filter((path) => !path.endsWith('.egg-info'))) {
    for await (const file of filesBelow(top, folder, (name) => CACHE_AMONG_PACKAGES.test(name))) {
      if (isWrittenSince(join(top, file), since)) written.push(file);
    }
  }
  // In a workspace, one installation writes to the `node_modules` of every package.
  const installationOf = (file: string) =>
    file.includes('node_modules/') ? 'node_modules' : dependencies.find((folder) => isWithin(folder, file));
  const installedAnew = new Set(written.filter((file) => INSTALL_RECORD.test(file)).map(installationOf));
  return written.filter((file) => !isByProduct(file) && !installedAnew.has(installationOf(file)));
}

/**
 * Whether a file or a link was written after this time. Its change time alone also moves when a package manager makes
 * another hard link to the file, and its modification time alone can be set back.
 */
export function isWrittenSince(path: string, since: number): boolean {
  const stats = statOf(path);
  return stats !== undefined && (stats.nlink > 1 ? stats.mtimeMs : stats.ctimeMs) > since;
}

/** Links are not followed. If `path` is no folder, it is itself the only file. */
async function* filesBelow(top: string, path: string, skips: (folder: string) => boolean): AsyncGenerator<string> {
  if (!statOf(join(top, path))?.isDirectory()) return yield path;
  const folders = [path];
  for (const folder of folders) {
    for (const entry of await readdir(join(top, folder), { withFileTypes: true }).catch(() => [])) {
      if (!entry.isDirectory()) yield `${folder}/${entry.name}`;
      else if (!skips(entry.name)) folders.push(`${folder}/${entry.name}`);
    }
  }
}
