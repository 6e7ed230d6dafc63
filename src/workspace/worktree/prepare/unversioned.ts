import { existsSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { isWithin } from '../../../core/paths.ts';
import { isPythonPrefix, statOf } from '../../files.ts';
import { findInstalledDependencies, foldersAbove } from '../../git/capture.ts';
import type { Git } from '../../git/open.ts';

// Decides which of a checkout's ignored and untracked files a worktree needs. Paths start at the checkout's top folder.

/** What a checkout has and its snapshot lacks. A folder that is ignored as a whole ends with a slash. */
export interface Unversioned {
  ignored: string[];
  /** Virtualenvs, and links to dependencies, that git is not told to ignore. */
  installed: string[];
  /** Untracked repositories. */
  nested: string[];
}

const DEPENDENCY_FOLDER =
  /(^|\/)(node_modules|bower_components|vendor|Pods|__pypackages__|\.yarn|\.bundle|[^/]+\.egg-info)$/;
/** Yarn's Plug'n'Play has these in place of `node_modules`. */
const DEPENDENCY_FILE = /(^|\/)\.pnp\.(c?js|loader\.mjs|data\.json)$/;
export const COMPILED_EXTENSION = /\.(so|dylib|node)$/;
/** Libraries often ignore their lock files, and without those a build would resolve other versions. */
const LOCK_FILE =
  /(^|\/)(Cargo\.lock|go\.work(\.sum)?|package-lock\.json|yarn\.lock|pnpm-lock\.yaml|(uv|poetry|Gemfile|composer)\.lock)$/;

/** Lists what is unversioned in `checkouts`, which are the checkout at `top` and each of its submodules. */
export async function listUnversioned(top: string, checkouts: Git[]): Promise<Unversioned> {
  const options = '-z --porcelain --no-renames -uall --ignored=matching --ignore-submodules=all'.split(' ');
  const ignored: string[] = [];
  const untracked: string[] = [];
  for (const git of checkouts) {
    const folder = relative(top, git.repository.top);
    for (const entry of await git.fields(['status', ...options])) {
      if (entry.startsWith('!! ')) ignored.push(join(folder, entry.slice(3)));
      if (entry.startsWith('?? ')) untracked.push(join(folder, entry.slice(3)));
    }
  }
  const installed = findInstalledDependencies(top, untracked);
  const nested = untracked.filter((path) => path.endsWith('/') && !installed.some((each) => isWithin(each, path)));
  return { ignored, installed, nested };
}

/**
 * The folders to copy for the setting `worktree_dependencies`. A name without a slash matches at any depth, and `*`
 * matches within one name.
 */
export function chooseDependencies(top: string, worktree: string, found: Unversioned, setting: string[]): string[] {
  const patterns = setting.filter((name) => name !== 'auto').map(patternOf);
  const isWanted = (path: string) =>
    patterns.some((pattern) => pattern.test(path)) || (setting.includes('auto') && isDependency(top, path));
  const chosen = [...found.ignored, ...found.installed, ...found.nested].flatMap((entry) => {
    const path = entry.replace(/\/$/, '');
    const folder = [...foldersAbove(path), path].find(isWanted);
    if (folder === undefined) return [];
    // Only these folders are copied whole. git may track part of any other folder, now or once the task adds a file
    // there, as with `.yarn/patches`.
    const isInstalled = basename(folder) === 'node_modules' || isPythonPrefix(join(top, folder));
    return isInstalled && !statOf(join(worktree, folder)) ? folder : path;
  });
  // git does not list a folder that lies inside an ignored folder, so the setting's own paths are tried too.
  const isUnversioned = (path: string) => found.ignored.some((entry) => isWithin(entry, path));
  return [...chosen, ...setting.filter((path) => isUnversioned(path) && existsSync(join(top, path)))];
}

/** The ignored files that a project needs in order to run. Unlike dependencies, a task may rightly change them. */
export function neededFiles(top: string, { ignored }: Unversioned): string[] {
  // Build tools write modules such as `_version.py` into a package, which then cannot be imported without them.
  const isModule = (file: string) => file.endsWith('.py') && existsSync(join(top, dirname(file), '__init__.py'));
  return ignored.filter((file) => COMPILED_EXTENSION.test(file) || LOCK_FILE.test(file) || isModule(file));
}

/** The repository's hooks folder, if git looks for it inside each worktree. It may be ignored, as Husky's is. */
export function hooksFolder({ repository: { top }, settings }: Git): string[] {
  const folder = settings.get('core.hookspath');
  if (!folder || isAbsolute(folder) || folder.startsWith('~') || !isWithin(top, resolve(top, folder))) return [];
  const path = relative(top, resolve(top, folder));
  return path === '' || isWithin('.git', path) ? [] : [`./${path}`];
}

/** Drops each path that lies inside another of the paths. */
export function outermost(paths: string[]): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !foldersAbove(path).some((folder) => all.has(folder)));
}

export function isDependency(top: string, path: string): boolean {
  return DEPENDENCY_FOLDER.test(path) || DEPENDENCY_FILE.test(path) || isPythonPrefix(join(top, path));
}

function patternOf(name: string): RegExp {
  const path = name.replace(/^\.\//, '');
  const source = path.replace(/[\\^$.+?()[\]{}|]/g, '\\$&').replaceAll('*', '[^/]*');
  return new RegExp(`${name === basename(name) ? '(^|/)' : '^'}${source}$`);
}
