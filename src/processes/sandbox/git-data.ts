import { existsSync, lstatSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { realPath } from './paths.ts';

const LARGEST_FILE = 1_000_000;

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
    return { top: folder, writable: [common, gitDir], guarded: [...pointers, ...controlsOf(common)] };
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

/** The real path that a file of git's names. A pipe or a huge file in its place would hold up the runner. */
function follow(file: string, pattern: RegExp, base: string): string | undefined {
  const stats = realPath(file) === file ? lstatSync(file) : undefined;
  if (!stats?.isFile() || stats.size > LARGEST_FILE) return undefined;
  const target = pattern.exec(readFileSync(file, 'utf8'))?.[1];
  return target && realPath(resolve(base, target.trim()));
}
