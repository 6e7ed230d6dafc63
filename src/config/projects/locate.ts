import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import { ancestorsOf } from '../folders.ts';
import { PROJECT_FILE } from '../settings-file.ts';
import type { Registration } from './registry.ts';

/** What a folder is a part of. */
export interface Location {
  project?: Registration;
  /** Where its `errand.yaml` is, or would be. */
  settingsFolder?: string;
  /** The top of the project or checkout around it. */
  top?: string;
  /** The top of its main checkout, which all the worktrees of one repository share. */
  repository?: string;
}

/** Finds the project of a real path. Subfolders count, and so do git worktrees, wherever they are. */
export function locate(folder: string, projects: Registration[]): Location {
  const ancestors = ancestorsOf(folder);
  const checkout = ancestors.find(isCheckout);
  const repository = checkout && (mainCheckoutOf(checkout) ?? checkout);
  const inCheckout = (path: string) => checkout === undefined || isWithin(checkout, path);
  const registered = (path: string) => projects.find((project) => project.folder === path);
  const twinOf = (path: string) => (checkout && repository ? join(repository, relative(checkout, path)) : path);

  for (const top of ancestors.filter(inCheckout)) {
    const project = registered(top) ?? registered(twinOf(top));
    if (project) return { project, settingsFolder: project.folder, top, repository };
  }
  for (const above of [...ancestorsOf(repository ?? folder), ...ancestors]) {
    const project = registered(above);
    if (project) return { project, settingsFolder: project.folder, top: checkout, repository };
  }
  const settingsFolder = ancestors.filter(inCheckout).find(hasProjectFile);
  return { settingsFolder, top: settingsFolder ?? checkout, repository };
}

/** One with the wrong ending counts too, so that it is reported rather than passed over. */
function hasProjectFile(folder: string): boolean {
  return [PROJECT_FILE, 'errand.yml'].some((name) => existsSync(join(folder, name)));
}

function isCheckout(folder: string): boolean {
  const git = join(folder, '.git');
  return existsSync(git) && (statSync(git).isFile() || existsSync(join(git, 'HEAD')));
}

/** For a linked worktree. Anyone can write a `.git` file, so the repository must point back at it. */
function mainCheckoutOf(checkout: string): string | undefined {
  const follow = (file: string) =>
    realpathSync(
      resolve(
        dirname(file),
        readFileSync(file, 'utf8')
          .replace(/^gitdir: /, '')
          .trim(),
      ),
    );
  try {
    const link = join(checkout, '.git');
    const own = follow(link);
    const common = dirname(dirname(own));
    const isLinked = basename(dirname(own)) === 'worktrees' && follow(join(own, 'gitdir')) === link;
    return isLinked && basename(common) === '.git' ? dirname(common) : undefined;
  } catch {
    // A main checkout or a submodule.
    return undefined;
  }
}
