// Copies a large folder with several `cp` at once.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type Dirent, existsSync, lstatSync, readdirSync } from 'node:fs';
import { chmod, mkdir, utimes } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '../../../core/errors.ts';
import type { Environment } from '../../../core/settings.ts';
import { oneLine } from '../../../core/text.ts';
import { deleteAll } from '../../../processes/folders.ts';
import type { Copy } from './copy.ts';

interface CloneOptions {
  env: Environment;
  signal?: AbortSignal;
  counted(files: number): void;
}

/** A folder that errand makes itself, and the entries in it that `cp` copies. `path` starts at the copied folder. */
interface OpenedFolder {
  path: string;
  names: string[];
}

/** Options for `cp`. Node's own `cp` never clones on macOS, and takes several times as long for a large folder. */
const CLONE = process.platform === 'darwin' ? ['-c', '-RPp'] : ['--reflink=auto', '-a'];
const PLAIN_COPY = ['-RPp'];

const COPIERS = Math.min(availableParallelism(), 8);
/** Packages differ much in size, so each copier gets several parts, and none is left to finish alone. */
const PARTS = COPIERS * 8;
/** Keeps a command line well within the system's limit. */
const MOST_NAMES_IN_PART = 200;
const ENOUGH_SUBFOLDERS = 16;
/** A virtualenv's packages lie this deep, in `lib/python3/site-packages`. */
const MAX_DEPTH = 3;

/**
 * Copies with copy-on-write clones where the file system has them. File times are kept, because Python's caches and
 * build tools depend on them. Returns the error message if part of the folder could not be copied.
 */
export async function cloneFolder(copy: Copy, options: CloneOptions): Promise<string | undefined> {
  const problem = await copyWith(CLONE, copy, options);
  // BusyBox has no option for cloning, and an older macOS does not fall back to a plain copy by itself.
  if (!problem || !/reflink|clonefile/.test(problem)) return problem;
  await deleteAll(copy.draft);
  return copyWith(PLAIN_COPY, copy, options);
}

async function copyWith(flags: string[], { source, draft }: Copy, options: CloneOptions): Promise<string | undefined> {
  const opened = openUntilWide(source, ['.'], 0);
  if (opened.length === 0) return runAll([[...flags, '-v', source, draft]], options);
  try {
    for (const { path } of opened) await mkdir(join(draft, path), { mode: 0o700 });
    const commands = opened.flatMap(({ path, names }) =>
      inParts(names).map((part) => [
        ...flags,
        '-v',
        ...part.map((name) => join(source, path, name)),
        join(draft, path),
      ]),
    );
    const problem = await runAll(commands, options);
    for (const { path } of opened.toReversed()) {
      const { mode, atime, mtime } = lstatSync(join(source, path));
      await utimes(join(draft, path), atime, mtime);
      await chmod(join(draft, path), mode);
    }
    return problem;
  } catch (error) {
    options.signal?.throwIfAborted();
    return messageOf(error);
  }
}

/**
 * Goes down level by level until there are enough subfolders to share among the copiers. Returns the folders on the way,
 * outermost first, or none if one `cp` is to copy the whole.
 */
function openUntilWide(source: string, level: string[], depth: number): OpenedFolder[] {
  const folders = level.flatMap((path) => {
    const entries = entriesOf(join(source, path));
    return entries ? { path, entries } : [];
  });
  const subfolders = folders.flatMap(({ path, entries }) =>
    entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(path, name)),
  );
  const isWide = subfolders.length >= ENOUGH_SUBFOLDERS;
  const below = isWide || depth === MAX_DEPTH ? [] : openUntilWide(source, subfolders, depth + 1);
  if (!isWide && below.length === 0) return [];
  const isOpened = (path: string) => below.some((folder) => folder.path === path);
  const here = folders.map(({ path, entries }) => ({
    path,
    names: entries.map(({ name }) => name).filter((name) => !isOpened(join(path, name))),
  }));
  return [...here, ...below];
}

/** Undefined for anything but a folder whose entries can be named on a command line, which in Node takes only UTF-8. */
function entriesOf(folder: string): Dirent[] | undefined {
  try {
    if (!lstatSync(folder).isDirectory()) return undefined;
    const entries = readdirSync(folder, { withFileTypes: true });
    return entries.some(({ name }) => name.includes('\ufffd')) ? undefined : entries;
  } catch {
    return undefined;
  }
}

function inParts(names: string[]): string[][] {
  const size = Math.min(Math.max(Math.ceil(names.length / PARTS), 4), MOST_NAMES_IN_PART);
  return Array.from({ length: Math.ceil(names.length / size) }, (_, at) => names.slice(at * size, (at + 1) * size));
}

/** Settles only once no `cp` is running. A full disk is the problem that is reported, if there are several. */
async function runAll(commands: string[][], options: CloneOptions): Promise<string | undefined> {
  const waiting = commands.values();
  const problems: string[] = [];
  let files = 0;
  const counted = (more: number) => {
    files += more;
    options.counted(files);
  };
  const copier = async () => {
    for (const args of waiting) {
      const problem = await runCp(args, { ...options, counted }).catch(messageOf);
      if (problem) problems.push(problem);
    }
  };
  await Promise.all(Array.from({ length: COPIERS }, copier));
  options.signal?.throwIfAborted();
  return problems.find(saysDiskIsFull) ?? problems[0];
}

export function saysDiskIsFull(problem: string): boolean {
  return /no space left|quota exceeded/i.test(problem);
}

async function runCp(args: string[], { env, signal, counted }: CloneOptions): Promise<string | undefined> {
  signal?.throwIfAborted();
  // The system's `cp` is preferred, because on a Mac GNU's may come first on the PATH, and takes other options.
  const program = existsSync('/bin/cp') ? '/bin/cp' : 'cp';
  const child = spawn(program, args, { env: { ...env, LC_ALL: 'C' }, stdio: ['ignore', 'pipe', 'pipe'] });
  const stop = () => child.kill();
  signal?.addEventListener('abort', stop);
  let firstError = '';
  child.stdout.setEncoding('latin1').on('data', (lines: string) => counted(lines.split('\n').length - 1));
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    firstError ||= text;
  });
  const [code, killedBy] = await once(child, 'close').finally(() => signal?.removeEventListener('abort', stop));
  return code === 0 ? undefined : oneLine(firstError, 300) || `cp ended with ${killedBy ?? code}`;
}
