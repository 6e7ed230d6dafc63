import { basename, dirname, join } from 'node:path';
import { ErrandError } from '../../core/errors.ts';
import type { Environment, Settings } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { defaultRoot, supportFolderOf, worktreeAround, worktreePlaces } from '../../disk/worktree-roots.ts';
import { makePrivateFolder, SCRATCH_ROOT, scratchOf, tempOf } from '../scratch.ts';
import { findGitData } from './git-data.ts';
import { makeWherePossible, realPath } from './paths.ts';
import { commandServices, packageCaches } from './places.ts';
import type { Policy, Rule } from './types.ts';

export interface PolicySubject {
  taskId: string;
  folder: string;
  worktree?: Worktree;
  settings: Pick<Settings, 'access'>;
  env: Environment;
  /** errand's home. */
  home: string;
  /** The task's goal and context. What they name in /tmp can be read in the sandbox. */
  brief?: string;
}

type Modes = Map<string, Rule['mode']>;

/** What one confined process of the task may touch. `alsoWritable` holds under `read` access too. */
export function policyFor(task: PolicySubject, alsoWritable: string[] = []): Policy {
  const { taskId, worktree, settings, env, home, brief = '' } = task;
  const folder = realFolder(task);
  const own = (worktree && realPath(worktree.path)) ?? folder;
  const git = findGitData(own) ?? { top: own, writable: [], guarded: [] };
  const around = worktreeAround(folder, task);
  const support = around ? [supportFolderOf(around)] : [];
  const modes: Modes = new Map();

  // These may lie inside something hidden.
  grant(modes, 'read', [git.top, own, ...(around ? [around] : []), ...support, ...git.writable, scratchOf(taskId)]);
  if (settings.access !== 'read') {
    const caches = packageCaches(env);
    makeWherePossible([...caches, ...git.guarded.filter((path) => basename(path) === 'hooks')]);
    grant(modes, 'write', [own, ...support, ...git.writable, ...caches]);
  }
  grant(modes, 'write', alsoWritable);
  // Only what exists can be hidden, and another task may make the first worktree while this one runs.
  makeWherePossible([defaultRoot(task)], 0o700);
  grant(modes, 'hide', [
    home,
    ...worktreePlaces(task).filter((path) => path !== around && !support.includes(path)),
    SCRATCH_ROOT,
    ...commandServices(env),
  ]);
  // config.yaml may be a link into a repository of dotfiles.
  const settingsFiles = [join(folder, 'errand.yaml'), join(git.top, 'errand.yaml'), join(home, 'config.yaml')];
  guard(modes, [...git.guarded, ...settingsFiles]);
  pinFoldersAbove(modes);

  const temp = tempOf(taskId);
  makePrivateFolder(temp);
  const rules = [...modes].map(([path, mode]) => ({ path, mode })).sort((a, b) => a.path.length - b.path.length);
  return { taskId, rules, temp, brief };
}

/** Replaces any earlier mode. `/` gets none, since a rule for it would cover the sandbox's own /dev and /proc. */
function grant(modes: Modes, mode: Rule['mode'], paths: string[]): void {
  for (const path of paths.map(realPath)) {
    if (path && path !== '/') modes.set(path, mode);
  }
}

/** Only takes away: if the task has made one of these a link to something hidden, that must not come into view. */
function guard(modes: Modes, paths: string[]): void {
  const exposed = paths.filter((path) => modeOf(realPath(path), modes) === 'write');
  grant(modes, 'read', exposed);
}

/** Renaming a folder would carry off what is protected below it. One with a rule of its own cannot be renamed. */
function pinFoldersAbove(modes: Modes): void {
  const above = [...modes].flatMap(([path, mode]) => (mode === 'write' ? [] : foldersAbove(path)));
  const movable = above.filter((path) => modeOf(path, modes) === 'write');
  grant(modes, 'write', movable);
}

/** Another task may have replaced the folder with a link since this one was accepted. */
function realFolder({ folder, worktree, settings }: PolicySubject): string {
  const real = realPath(folder) ?? folder;
  // The path of a worktree may pass through a link to errand's home.
  const isInPlace = worktree ? `${real}/`.startsWith(`${realPath(worktree.path)}/`) : real === folder;
  if (!isInPlace) {
    throw new ErrandError('access_denied', `The task's folder ${folder} has become a link to ${real}.`);
  }
  if (real === '/' && settings.access !== 'read') {
    throw new ErrandError('access_denied', 'A task cannot be confined to /. Choose another cwd, or access: full.');
  }
  return real;
}

function modeOf(path: string | undefined, modes: Modes): Rule['mode'] | undefined {
  if (path === undefined || path === '/') return undefined;
  return modes.get(path) ?? modeOf(dirname(path), modes);
}

function foldersAbove(path: string): string[] {
  return path === '/' ? [] : [dirname(path), ...foldersAbove(dirname(path))];
}
