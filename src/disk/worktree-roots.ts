import { appendFileSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, relative } from 'node:path';
import { ErrandError } from '../core/errors.ts';
import { isWithin } from '../core/paths.ts';
import type { Environment } from '../core/settings.ts';
import { isWritable, makeFolders, resolveLinks } from './folders.ts';

// A root is a folder in which worktrees are made. Each worktree is named after the task that it was made for.

interface Installation {
  /** errand's home. */
  home: string;
  env: Environment;
}

const WORKTREE_NAME = /^[\da-f]{16}$/;
/** A worktree, its support folder, or what the Finder leaves in any folder that it has shown. */
const OWN_ENTRY = /^([\da-f]{16}(-support)?|\.DS_Store)$/;

/** The first usual place with no dot folder above it. Many tools skip, or refuse to serve, what lies below one. */
export function defaultRoot({ home, env }: Installation): string {
  const places = [join(home, 'worktrees'), join(env.HOME || homedir(), 'errand-worktrees')].map(resolveLinks);
  const usable = places.find((path) => !path.includes('/.') && isWritable(path));
  return usable ?? resolveLinks(`/var/tmp/errand-worktrees-${process.getuid?.()}`);
}

/** Makes the root, notes it so that it is hidden from other tasks, and gives its real path. */
export function openRoot(chosen: string | undefined, installation: Installation): string {
  const root = chosen === undefined ? defaultRoot(installation) : resolveLinks(chosen);
  makeFolders(root, 0o700);
  // Anyone can make a name in /var/tmp.
  if (root.includes('/var/tmp/errand-worktrees-') && statSync(root).uid !== process.getuid?.()) {
    throw new ErrandError(
      'access_denied',
      `${root} belongs to another user. Set worktree_root to a folder of your own.`,
    );
  }
  makeFolders(installation.home, 0o700);
  if (!notedRoots(installation).includes(root)) appendFileSync(listOfRoots(installation), `\n${root}`);
  return root;
}

export function allRoots(installation: Installation): string[] {
  const inHome = resolveLinks(join(installation.home, 'worktrees'));
  return [...new Set([inHome, defaultRoot(installation), ...notedRoots(installation)])];
}

/** The paths that hide every worktree. A root that also holds the user's own files is not hidden as a whole. */
export function worktreePlaces(installation: Installation): string[] {
  return allRoots(installation).flatMap((root) => {
    const names = existsSync(`${root}/.`) ? readdirSync(root) : [];
    const own = names.filter((name) => OWN_ENTRY.test(name));
    return own.length === names.length ? [root] : own.map((name) => join(root, name));
  });
}

/** The top of errand's worktree that holds the real path `folder`, if one does. */
export function worktreeAround(folder: string, installation: Installation): string | undefined {
  // Most tasks run in no worktree, and this spares them every look at the disk.
  if (!folder.split('/').some((name) => WORKTREE_NAME.test(name))) return undefined;
  for (const root of allRoots(installation).filter((each) => isWithin(each, folder))) {
    const [name = ''] = relative(root, folder).split('/');
    if (WORKTREE_NAME.test(name)) return join(root, name);
  }
  return undefined;
}

/** Holds what a worktree needs but must not contain, such as the copy of a virtualenv from outside the checkout. */
export function supportFolderOf(worktree: string): string {
  return `${worktree}-support`;
}

function notedRoots(installation: Installation): string[] {
  const file = listOfRoots(installation);
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : [];
}

function listOfRoots({ home }: Installation): string {
  return join(home, 'worktree-roots');
}
