// Where worktrees lie on disk. A root is a folder in which worktrees are made, each named after its first task.
// A subagent's worktree lies further down, in a folder `ID-subagents/worktrees` for each of its leads.
// The sandbox needs this to hide one task's worktree from another, which is why it is not in workspace/.
import { appendFileSync, existsSync, readdirSync, readFileSync, rmdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { ErrandError } from '../core/errors.ts';
import { isWithin } from '../core/paths.ts';
import type { Environment } from '../core/settings.ts';
import { isWritable, makeFolders, resolveLinks } from './folders.ts';

interface Installation {
  /** errand's home. */
  home: string;
  env: Environment;
}

const WORKTREE_NAME = /^[\da-f]{16}$/;
const SUBAGENTS_NAME = /^([\da-f]{16})-subagents$/;
/** Any number of the folders of leads, each inside the one before. */
const LEADS_FOLDERS = '(?:[\\da-f]{16}-subagents/worktrees/)*';
const WORKTREE_BELOW_ROOT = new RegExp(`^${LEADS_FOLDERS}[\\da-f]{16}(?=/|$)`);
const LAST_BELOW_ROOT = new RegExp(`/${LEADS_FOLDERS}[^/]+$`);
/** The name of a worktree, of a folder that goes with one, or of the file that the macOS Finder leaves in folders. */
const OWN_ENTRY = /^([\da-f]{16}(-support|-subagents)?|\.DS_Store)$/;

/** The first usual place with no dot folder above it. Many tools skip, or refuse to serve, files under a dot folder. */
export function defaultRoot({ home, env }: Installation): string {
  const places = [join(home, 'worktrees'), join(env.HOME || homedir(), 'errand-worktrees')].map(resolveLinks);
  const usable = places.find((path) => !path.includes('/.') && isWritable(path));
  return usable ?? resolveLinks(`/var/tmp/errand-worktrees-${process.getuid?.()}`);
}

/** Makes the root and returns its real path. The root is recorded, so that sandboxes can hide it from other tasks. */
export function openRoot(chosen: string | undefined, installation: Installation): string {
  const root = rootOf(chosen, installation);
  makeFolders(root, 0o700);
  // Any user can make a folder in /var/tmp, so another user may have taken this name first.
  if (root.includes('/var/tmp/errand-worktrees-') && statSync(root).uid !== process.getuid?.()) {
    throw new ErrandError(
      'access_denied',
      `${root} belongs to another user. Set worktree_root to a folder of your own.`,
    );
  }
  makeFolders(installation.home, 0o700);
  if (!recordedRoots(installation).includes(root)) appendFileSync(rootsFile(installation), `\n${root}`);
  return root;
}

export function rootOf(chosen: string | undefined, installation: Installation): string {
  return chosen === undefined ? defaultRoot(installation) : resolveLinks(chosen);
}

/**
 * The folder for the worktrees of the tasks below these leads, which are given outermost first. Each lead adds two
 * levels, because Codex's sandbox needs a folder around the one that it shows.
 */
export function subagentsFolder(root: string, leads: string[]): string {
  return join(root, ...leads.map((id) => `${id}-subagents/worktrees`));
}

/** The folder above a worktree, and above any folders of its leads. */
export function rootAbove(path: string): string {
  return path.replace(LAST_BELOW_ROOT, '');
}

/** Removes the empty folders of subagents below `folder`. That of a lead in a running sandbox must stay. */
export function removeEmptySubagentsFolders(folder: string, isInUse: (leadId: string) => boolean): void {
  for (const name of existsSync(`${folder}/.`) ? readdirSync(folder) : []) {
    const [, leadId] = SUBAGENTS_NAME.exec(name) ?? [];
    if (leadId === undefined || isInUse(leadId)) continue;
    const inner = subagentsFolder(folder, [leadId]);
    removeEmptySubagentsFolders(inner, isInUse);
    removeSubagentsFolder(inner);
  }
}

/** Removes both levels of a lead's folder, unless they hold anything. */
export function removeSubagentsFolder(folder: string): void {
  for (const path of [folder, dirname(folder)]) {
    try {
      rmdirSync(path);
    } catch {
      // It holds a worktree, or was never made.
    }
  }
}

export function allRoots(installation: Installation): string[] {
  const inHome = resolveLinks(join(installation.home, 'worktrees'));
  return [...new Set([inHome, defaultRoot(installation), ...recordedRoots(installation)])];
}

/**
 * The paths to hide so that no worktree is visible. In a root that also holds the user's files, only worktrees
 * are listed.
 */
export function worktreePlaces(installation: Installation): string[] {
  return allRoots(installation).flatMap((root) => {
    const names = existsSync(`${root}/.`) ? readdirSync(root) : [];
    const own = names.filter((name) => OWN_ENTRY.test(name));
    return own.length === names.length ? [root] : own.map((name) => join(root, name));
  });
}

/** The top of errand's worktree that holds the real path `folder`, if one does. */
export function worktreeAround(folder: string, installation: Installation): string | undefined {
  // Most tasks run in no worktree, and this check saves them from reading the disk.
  if (!folder.split('/').some((name) => WORKTREE_NAME.test(name))) return undefined;
  for (const root of allRoots(installation).filter((each) => isWithin(each, folder))) {
    const [top] = WORKTREE_BELOW_ROOT.exec(relative(root, folder)) ?? [];
    if (top) return join(root, top);
  }
  return undefined;
}

/** Holds what a worktree needs but must not contain, such as the copy of a virtualenv from outside the checkout. */
export function supportFolderOf(worktree: string): string {
  return `${worktree}-support`;
}

function recordedRoots(installation: Installation): string[] {
  const file = rootsFile(installation);
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : [];
}

function rootsFile({ home }: Installation): string {
  return join(home, 'worktree-roots');
}
