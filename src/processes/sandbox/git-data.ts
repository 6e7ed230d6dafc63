import { existsSync, lstatSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { realPath } from '../folders.ts';

const LARGEST_FILE = 1_000_000;
/** The entries that git writes for every worktree, and short-lived files, which no sandbox rule could follow. */
const SHARED_DATA = /^(objects|refs|reftable|logs|packed-refs.*|shallow|lfs|annex|rr-cache|gc\..*|errand-.*|.*\.lock)$/;

interface GitData {
  /** The top of the checkout. */
  top: string;
  /** The folders that a commit writes to. */
  writable: string[];
  /**
   * Paths in `writable` that stay read-only: they could make git run a program unconfined, or are another
   * checkout's.
   */
  guarded: string[];
}

/**
 * Finds the git data of the checkout that holds `folder`. git itself is not asked, because a task can write a
 * `.git` file that points at any repository. Such a pointer counts only if that repository points back.
 */
export function findGitData(folder: string): GitData | undefined {
  const dotGit = join(folder, '.git');
  const stats = lstatSync(dotGit, { throwIfNoEntry: false });
  if (!stats) return folder === '/' ? undefined : findGitData(dirname(folder));
  if (stats.isDirectory()) return { top: folder, writable: [dotGit], guarded: controlPaths(dotGit) };

  const gitDir = readPointer(dotGit, /^gitdir: (.+)/, folder);
  if (gitDir && isLinkedWorktree(gitDir, dotGit)) {
    const common = dirname(dirname(gitDir));
    const pointers = [dotGit, ...joinEach(gitDir, ['commondir', 'gitdir', 'config.worktree'])];
    const guarded = [
      ...pointers,
      ...submoduleControlPaths(join(gitDir, 'modules')),
      ...otherCheckoutsData(common, gitDir),
    ];
    return { top: folder, writable: [common, gitDir], guarded };
  }
  const isSubmodule = gitDir && readPointer(join(gitDir, 'config'), /^\s*worktree = (.+)/m, gitDir) === folder;
  if (isSubmodule) return { top: folder, writable: [gitDir], guarded: [dotGit, ...controlPaths(gitDir)] };
  return { top: folder, writable: [], guarded: [] };
}

function isLinkedWorktree(gitDir: string, dotGit: string): boolean {
  return (
    basename(dirname(gitDir)) === 'worktrees' &&
    existsSync(join(gitDir, '../../objects')) &&
    readPointer(join(gitDir, 'gitdir'), /(.+)/, gitDir) === dotGit
  );
}

/**
 * The paths in the shared git folder that a linked worktree must not change. The folder itself stays writable, because
 * git makes `packed-refs.lock` there for ordinary work such as a rebase.
 */
function otherCheckoutsData(common: string, own: string): string[] {
  const names = new Set(['hooks', ...readdirSync(common).filter((name) => !SHARED_DATA.test(name))]);
  const others = joinEach(join(common, 'worktrees'), readdirSync(join(common, 'worktrees'))).filter(
    (path) => path !== own,
  );
  // errand's own branches are left out. There may be hundreds, and a task's changes are read from its
  // files, not its branch.
  const branches = [common, ...others].flatMap(
    (gitDir) => /^ref: (refs\/heads\/(?!errand[/-]).+)/.exec(readSmallFile(join(gitDir, 'HEAD')))?.[1] ?? [],
  );
  // git replaces HEAD and the index, which lifts their protection on Linux, but only ever appends to HEAD's log.
  return joinEach(common, [...names, 'logs/HEAD', ...branches]);
}

/** The paths in a git folder that decide which programs git runs. */
function controlPaths(gitDir: string): string[] {
  const controls = joinEach(gitDir, ['hooks', 'config', 'config.worktree', 'worktrees']);
  return [...controls, ...submoduleControlPaths(join(gitDir, 'modules'))];
}

/** A submodule's data lies under its name, which may have slashes in it. */
function submoduleControlPaths(folder: string): string[] {
  if (!lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) return [];
  if (existsSync(join(folder, 'HEAD'))) return controlPaths(folder);
  return joinEach(folder, readdirSync(folder)).flatMap(submoduleControlPaths);
}

function joinEach(folder: string, names: string[]): string[] {
  return names.map((name) => join(folder, name));
}

/** Reads a path from one of git's files, and resolves it to a real path. */
function readPointer(file: string, pattern: RegExp, base: string): string | undefined {
  const target = pattern.exec(readSmallFile(file))?.[1];
  return target && realPath(resolve(base, target.trim()));
}

/** Reads only small regular files, because a task could block the runner by putting a pipe or a huge file there. */
function readSmallFile(file: string): string {
  const stats = realPath(file) === file ? lstatSync(file) : undefined;
  return stats?.isFile() && stats.size <= LARGEST_FILE ? readFileSync(file, 'utf8') : '';
}
