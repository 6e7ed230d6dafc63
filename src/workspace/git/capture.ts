import { existsSync } from 'node:fs';
import { copyFile, mkdir, mkdtemp, rm, utimes } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { FILE_CLOCK_LAG_MS } from '../../core/clock.ts';
import { isWithin } from '../../core/paths.ts';
import { isVirtualenv, statOf, writeWhole } from '../files.ts';
import type { Git, RunOptions } from './open.ts';

// Reads the files on disk into a git tree, using temporary copies so that the user's index is never touched.

/** A path as git prints it, with one character for each byte, so that a name that is not valid UTF-8 survives. */
export type RawPath = string;

export interface CapturedFiles {
  tree: string;
  /** Untracked repositories, which a tree cannot hold. */
  nested: string[];
}

interface CaptureOptions {
  /** Files that count even if git ignores them. */
  forced?: RawPath[];
  /** Whether to leave a file out of the tree. Only asked about untracked and forced files. */
  leaveOut?(path: string): boolean;
}

/**
 * Updates the index from the files on disk, and stores it as a tree. This avoids `git add`, which runs git inside every
 * submodule under that submodule's own settings.
 */
export async function captureFiles(git: Git, { forced = [], leaveOut }: CaptureOptions = {}): Promise<CapturedFiles> {
  // Unlike `ls-files --modified`, `diff-files` looks at the tracked files on every core.
  const [entries, touched] = await Promise.all([
    rawFields(git, ['ls-files', '-z', '-v', '-c', '-o', '--exclude-standard']),
    rawFields(git, ['diff-files', '-z', '--name-only', '--ignore-submodules=dirty']),
  ]);
  // Each entry starts with a tag: `?` untracked, `M` unmerged, `S` skip-worktree, `H` any other tracked file. A tag in
  // lower case marks a file that git assumes to be unchanged.
  const listing = entries.filter((entry) => !entry.startsWith('H'));
  const tagged = (tags: RegExp) => listing.filter((entry) => tags.test(entry.charAt(0))).map((entry) => entry.slice(2));
  const assumed = tagged(/[a-z]/);
  // A skipped file that is absent lies outside a sparse checkout, and has not been deleted.
  const skipped = tagged(/s/i).filter((path) => statOf(pathOnDisk(git, path)));
  const installed = findInstalledDependencies(git.repository.top, tagged(/\?/).map(decodeRaw));
  const isKept = (path: string) => !leaveOut?.(path) && !installed.some((folder) => isWithin(folder, path));
  const untracked = tagged(/\?/).filter((path) => isKept(decodeRaw(path)));

  await updateIndex(git, ['--no-assume-unchanged'], assumed);
  await updateIndex(git, ['--no-skip-worktree'], skipped);
  const changed = [
    ...new Set([...touched, ...tagged(/[Mh]/), ...skipped, ...forced.filter((path) => !leaveOut?.(decodeRaw(path)))]),
  ];
  const present = new Set(changed.filter((path) => isStorable(git, path)));
  const gone = changed.filter((path) => !present.has(path));
  await updateIndex(git, ['--force-remove'], gone);
  const files = untracked.filter((path) => !path.endsWith('/'));
  await updateIndex(git, ['--add', '--remove', '--replace'], [...present, ...files]);

  const nested = untracked.filter((path) => path.endsWith('/')).map(decodeRaw);
  // A partial clone lacks the files that it has never checked out.
  return { tree: await git.text(['write-tree', '--missing-ok']), nested };
}

/**
 * Whether git can store the path: it must be a file, a link or a submodule, with no link among the folders above it.
 */
function isStorable(git: Git, path: RawPath): boolean {
  const stats = statOf(pathOnDisk(git, path));
  if (!stats || !foldersAbove(path).every((folder) => statOf(pathOnDisk(git, folder))?.isDirectory())) return false;
  return stats.isFile() || stats.isSymbolicLink() || statOf(pathOnDisk(git, `${path}/.git`)) !== undefined;
}

/**
 * Finds the virtualenvs among a checkout's untracked files, and the links that stand for a virtualenv or for
 * `node_modules`. People often forget to ignore these, and a pattern such as `node_modules/` does not match a link.
 * They work only where they were installed.
 */
export function findInstalledDependencies(top: string, untracked: string[]): string[] {
  const virtualenvs = untracked.flatMap((path) => /^(.+)\/pyvenv\.cfg$/.exec(path)?.[1] ?? []);
  const links = untracked.filter((path) => statOf(join(top, path))?.isSymbolicLink());
  return [
    ...[...virtualenvs, ...links].filter((path) => isVirtualenv(join(top, path))),
    ...links.filter((path) => /(^|\/)node_modules$/.test(path) && existsSync(join(top, path))),
  ];
}

/** Runs `use` on a temporary copy of an index. The file times in the copy spare git from reading every file. */
export function withIndexCopy<T>(git: Git, index: string, use: (git: Git) => Promise<T>): Promise<T> {
  return withScratch(async (folder) => {
    await copyIndex(index, join(folder, 'index'));
    return use(git.with({ index: join(folder, 'index') }));
  });
}

export async function copyIndex(from: string, to: string): Promise<void> {
  const stats = statOf(from);
  if (!stats?.isFile()) return;
  await copyFile(from, to);
  // git rereads files that are no older than the index. A copy with a newer time would hide changes to those files.
  await utimes(to, stats.atime, Math.floor(stats.mtimeMs / 1000));
}

/**
 * Gives the index a later time than the files, if any file has a filter such as Git LFS. git rereads a file that dates
 * from the same second as the index, and a file that is read without its filter would seem changed.
 */
export async function makeIndexNewerThanFiles(git: Git): Promise<void> {
  if ((await git.text(['ls-files', '--', ':(exclude,attr:!filter)'])) === '') return;
  await sleep(1000 + FILE_CLOCK_LAG_MS - (Date.now() % 1000));
  await utimes(join(git.repository.gitDir, 'index'), new Date(), new Date());
}

/** Runs `use` with a private temporary folder in `parent`, and removes that folder afterwards. */
export async function withScratch<T>(use: (folder: string) => Promise<T>, parent = tmpdir()): Promise<T> {
  const folder = await mkdtemp(join(parent, 'errand-git-'));
  try {
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/**
 * Returns a `Git` that reads the repository's objects but stores new objects in the folder `objects`. Nothing stored
 * there reaches the repository, so it may safely hold the plain text of an encrypted file.
 */
export async function withOwnObjects(git: Git, objects: string): Promise<Git> {
  await mkdir(join(objects, 'info'), { recursive: true });
  await writeWhole(join(objects, 'info/alternates'), `${join(git.repository.commonDir, 'objects')}\n`);
  return git.with({ objects });
}

/** Runs a `-z` command and returns its fields undecoded. */
export async function rawFields(git: Git, args: string[], options?: RunOptions): Promise<RawPath[]> {
  return (await git.run(args, options)).stdout.toString('latin1').split('\0').slice(0, -1);
}

export function decodeRaw(path: RawPath): string {
  return Buffer.from(path, 'latin1').toString();
}

export function encodeRaw(path: string): RawPath {
  return Buffer.from(path).toString('latin1');
}

/** Encodes the input of a command that takes `-z --stdin`. */
export function toStdin(fields: RawPath[]): Buffer {
  return Buffer.from(fields.map((field) => `${field}\0`).join(''), 'latin1');
}

export function rawJoin(folder: string, path: RawPath): Buffer {
  return Buffer.concat([Buffer.from(`${folder}/`), Buffer.from(path, 'latin1')]);
}

export function pathOnDisk(git: Git, path: RawPath): Buffer {
  return rawJoin(git.repository.top, path);
}

/** `a` and `a/b` for `a/b/c`. */
export function foldersAbove(path: RawPath): RawPath[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

export async function updateIndex(git: Git, options: string[], paths: RawPath[]): Promise<void> {
  if (paths.length > 0) await git.run(['update-index', ...options, '-z', '--stdin'], { input: toStdin(paths) });
}
