import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import { ancestorsOf } from '../folders.ts';
import type { Registration } from './registry.ts';

export const PROJECT_FILE = 'errand.yaml';

/** The project, checkout and repository that a folder belongs to. */
export interface Location {
  project?: Registration;
  /** The folder in which the `errand.yaml` that applies is, or would be. */
  settingsFolder?: string;
  /** The top of the project or checkout that contains the folder. */
  top?: string;
  /** The top of the main checkout, which all worktrees of one repository share. */
  repository?: string;
}

/** Finds the project of a real path. Subfolders count, and so do git worktrees, wherever they are. */
export function locate(folder: string, projects: Registration[]): Location {
  const ancestors = ancestorsOf(folder);
  const checkout = checkoutAround(folder);
  const repository = checkout && (mainCheckoutOf(checkout) ?? checkout);
  const inCheckout = (path: string) => checkout === undefined || isWithin(checkout, path);
  const registered = (path: string) => projects.find((project) => project.folder === path);
  const inMainCheckout = (path: string) => (checkout && repository ? join(repository, relative(checkout, path)) : path);

  // A project inside the checkout comes first, then a project that contains the whole repository.
  for (const top of ancestors.filter(inCheckout)) {
    const project = registered(top) ?? registered(inMainCheckout(top));
    if (project) return { project, settingsFolder: project.folder, top, repository };
  }
  for (const above of [...ancestorsOf(repository ?? folder), ...ancestors]) {
    const project = registered(above);
    if (project) return { project, settingsFolder: project.folder, top: checkout, repository };
  }
  const settingsFolder = ancestors.filter(inCheckout).find(hasProjectFile);
  return { settingsFolder, top: settingsFolder ?? checkout, repository };
}

/** The top of the innermost checkout, worktree or submodule that contains a folder. */
export function checkoutAround(folder: string): string | undefined {
  return ancestorsOf(folder).find(isCheckout);
}

/** The folders whose settings and notes apply to work in a folder: from the top of its checkout down to itself. */
export function projectFolders(folder: string): string[] {
  const top = checkoutAround(folder) ?? folder;
  return ancestorsOf(folder)
    .filter((path) => isWithin(top, path))
    .reverse();
}

/** `errand.yml` counts too, so that the wrong extension is reported and the file is not silently ignored. */
function hasProjectFile(folder: string): boolean {
  return [PROJECT_FILE, 'errand.yml'].some((name) => existsSync(join(folder, name)));
}

function isCheckout(folder: string): boolean {
  const git = join(folder, '.git');
  return existsSync(git) && (statSync(git).isFile() || existsSync(join(git, 'HEAD')));
}

/**
 * Finds the main checkout of a linked worktree. Anyone can write a `.git` file, so the repository must also point back
 * at the worktree.
 */
function mainCheckoutOf(checkout: string): string | undefined {
  const follow = (file: string) => {
    const content = readFileSync(file, 'utf8');
    const target = content.replace(/^gitdir: /, '').trim();
    return realpathSync(resolve(dirname(file), target));
  };
  try {
    const link = join(checkout, '.git');
    const own = follow(link);
    const common = dirname(dirname(own));
    const isLinked = basename(dirname(own)) === 'worktrees' && follow(join(own, 'gitdir')) === link;
    return isLinked && basename(common) === '.git' ? dirname(common) : undefined;
  } catch {
    // The folder is a main checkout or a submodule, not a linked worktree.
    return undefined;
  }
}
