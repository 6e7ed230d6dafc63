import { existsSync, lstatSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { realPath } from './paths.ts';

const LARGEST_FILE = 1_000_000;
/** What git writes for any worktree, and the files that come and go, for which no rule could last. */
const SHARED_DATA = /^(objects|refs|reftable|logs|packed-refs.*|shallow|lfs|annex|rr-cache|gc\..*|errand-.*|.*\.lock)$/;

interface GitData {
  /** The top of the checkout. */
  top: string;
  /** What a commit writes to. */
  writable: string[];
  /** Within that, what would make git run a program outside the sandbox, or belongs to another checkout. */
  guarded: string[];
}

/**
 * Finds the git data of the checkout that holds `folder`. It does not ask git: a task can write a `.git` that points
 * at any repository, so a pointer counts only if that repository points back.
 */
export function findGitData(folder: string): GitData | undefined {
  const dotGit = join(folder, '.git');
  const stats = lstatSync(dotGit, { throwIfNoEntry: false });
  if (!stats) return folder === '/' ? undefined : findGitData(dirname(folder));
  if (stats.isDirectory()) return { top: folder, writable: [dotGit], guarded: controlsOf(dotGit) };

  const gitDir = follow(dotGit, /^gitdir: (.+)/, folder);
  if (gitDir && isLinkedWorktree(gitDir, dotGit)) {
    const common = dirname(dirname(gitDir));
    const pointers = [dotGit, ...inside(gitDir, ['commondir', 'gitdir', 'config.worktree'])];
    const guarded = [...pointers, ...submoduleControls(join(gitDir, 'modules')), ...ofOtherCheckouts(common, gitDir)];
    return { top: folder, writable: [common, gitDir], guarded };
  }
  const isSubmodule = gitDir && follow(join(gitDir, 'config'), /^\s*worktree = (.+)/m, gitDir) === folder;
  if (isSubmodule) return { top: folder, writable: [gitDir], guarded: [dotGit, ...controlsOf(gitDir)] };
  return { top: folder, writable: [], guarded: [] };
}

function isLinkedWorktree(gitDir: string, dotGit: string): boolean {
  return (
    basename(dirname(gitDir)) === 'worktrees' &&
    existsSync(join(gitDir, '../../objects')) &&
    follow(join(gitDir, 'gitdir'), /(.+)/, gitDir) === dotGit
  );
}

/**
 * What a linked worktree must leave alone in the data that it shares. The folder itself stays writable, because git
 * makes `packed-refs.lock` there for ordinary work such as a rebase.
 */
function ofOtherCheckouts(common: string, own: string): string[] {
  const names = new Set(['hooks', ...readdirSync(common).filter((name) => !SHARED_DATA.test(name))]);
  const others = inside(join(common, 'worktrees'), readdirSync(join(common, 'worktrees'))).filter(
    (path) => path !== own,
  );
  // Not errand's own branches: there may be hundreds, and a task's work is its files, wherever its branch points.
  const branches = [common, ...others].flatMap(
    (gitDir) => /^ref: (refs\/heads\/(?!errand[/-]).+)/.exec(textOf(join(gitDir, 'HEAD')))?.[1] ?? [],
  );
  // git replaces HEAD and the index, which lifts their protection on Linux, but only ever appends to HEAD's log.
  return inside(common, [...names, 'logs/HEAD', ...branches]);
}

function controlsOf(gitDir: string): string[] {
  const controls = inside(gitDir, ['hooks', 'config', 'config.worktree', 'worktrees']);
  return [...controls, ...submoduleControls(join(gitDir, 'modules'))];
}

/** A submodule's data lies under its name, which may have slashes in it. */
function submoduleControls(folder: string): string[] {
  if (!lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) return [];
  if (existsSync(join(folder, 'HEAD'))) return controlsOf(folder);
  return inside(folder, readdirSync(folder)).flatMap(submoduleControls);
}

function inside(folder: string, names: string[]): string[] {
  return names.map((name) => join(folder, name));
}

/** The real path that a file of git's names. */
function follow(file: string, pattern: RegExp, base: string): string | undefined {
  const target = pattern.exec(textOf(file))?.[1];
  return target && realPath(resolve(base, target.trim()));
}

/** A pipe or a huge file in the place of one of git's would hold up the runner. */
function textOf(file: string): string {
  const stats = realPath(file) === file ? lstatSync(file) : undefined;
  return stats?.isFile() && stats.size <= LARGEST_FILE ? readFileSync(file, 'utf8') : '';
}
