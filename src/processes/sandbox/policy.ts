// Which paths a task's confined processes may write, may only read, and cannot see.

import { existsSync, mkdirSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { ErrandError } from '../../core/errors.ts';
import type { Environment, Settings } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { makeFolders, realPath } from '../folders.ts';
import { makePrivateFolder, SCRATCH_ROOT, scratchOf, tempOf } from '../scratch.ts';
import {
  defaultRoot,
  openRoot,
  subagentsFolder,
  supportFolderOf,
  worktreeAround,
  worktreePlaces,
} from '../worktree-roots.ts';
import { findGitData } from './git-data.ts';
import { macUserFolders } from './seatbelt.ts';
import type { Policy, Rule } from './types.ts';

export interface PolicySubject {
  taskId: string;
  folder: string;
  worktree?: Worktree;
  /** For a task that may delegate: the leads of its subagents, whose worktrees it may read. */
  subagentLeads?: string[];
  settings: Pick<Settings, 'access' | 'worktree_root'>;
  env: Environment;
  /** errand's home. */
  home: string;
  /** The task's goal and context. What they name in /tmp can be read in the sandbox. */
  brief?: string;
}

/**
 * Package caches under the user's home. A tool's whole folder is never listed, as it holds programs and settings
 * too.
 */
const CACHES = [
  '.cache',
  '.npm',
  '.bun/install/cache',
  '.gradle/caches',
  '.gradle/daemon',
  '.gradle/native',
  '.gradle/wrapper',
  '.local/share/pnpm/store',
  '.m2/repository',
  '.nuget/packages',
  '.yarn/berry',
  'Library/Caches',
  'Library/pnpm/store',
];

const CACHE_VARIABLES = [
  'XDG_CACHE_HOME',
  'npm_config_cache',
  'NPM_CONFIG_CACHE',
  'YARN_CACHE_FOLDER',
  'PIP_CACHE_DIR',
  'UV_CACHE_DIR',
  'GOCACHE',
  'GOMODCACHE',
];

type Modes = Map<string, Rule['mode']>;

/**
 * What one confined process of the task may touch. `alsoWritable` applies even under `read` access, and so does
 * `sharedTemp`, the system's temporary folders that all tasks must share.
 */
export function policyFor(task: PolicySubject, alsoWritable: string[] = [], sharedTemp = macUserFolders()): Policy {
  const { taskId, worktree, settings, env, home, brief = '' } = task;
  const folder = realFolder(task);
  const ownFolder = (worktree && realPath(worktree.path)) ?? folder;
  const git = findGitData(ownFolder) ?? { top: ownFolder, writable: [], guarded: [] };
  const enclosingWorktree = worktreeAround(folder, task);
  const support = enclosingWorktree ? [supportFolderOf(enclosingWorktree)] : [];
  const worktreeFolders = enclosingWorktree ? [enclosingWorktree, ...support] : [];
  const modes: Modes = new Map();

  setMode(modes, 'write', sharedTemp);
  makeReadOnly(modes, worktree ? [worktree.origin] : []);
  // Everything is readable by default, but these paths may lie inside a hidden or a shared folder.
  setMode(modes, 'read', [git.top, ownFolder, ...worktreeFolders, ...git.writable, scratchOf(taskId)]);
  if (settings.access !== 'read') {
    const caches = packageCaches(env);
    makeWherePossible([...caches, ...git.guarded.filter((path) => basename(path) === 'hooks')]);
    setMode(modes, 'write', [ownFolder, ...support, ...git.writable, ...caches]);
  }
  setMode(modes, 'write', alsoWritable);
  // Only what exists can be hidden, and another task may make the first worktree while this one runs.
  makeWherePossible([defaultRoot(task)], 0o700);
  const subagents = openSubagentsFolder(task);
  setMode(modes, 'hide', [
    home,
    ...worktreePlaces(task).filter((path) => !worktreeFolders.includes(path)),
    SCRATCH_ROOT,
    ...commandServiceSockets(env),
    // On macOS, Podman keeps its machine's socket in the user's temporary folder.
    ...sharedTemp.map((path) => join(path, 'podman')),
  ]);
  setMode(modes, 'read', subagents);
  // config.yaml may be a link into a repository of dotfiles.
  const settingsFiles = [join(folder, 'errand.yaml'), join(git.top, 'errand.yaml'), join(home, 'config.yaml')];
  makeReadOnly(modes, [...git.guarded, ...settingsFiles]);
  pinFoldersAbove(modes);

  const temp = tempOf(taskId);
  makePrivateFolder(temp);
  const rules = [...modes].map(([path, mode]) => ({ path, mode })).sort((a, b) => a.path.length - b.path.length);
  return { taskId, rules, temp, brief, subagents: subagents[0] };
}

/** Makes the folder in which the task's subagents will get their worktrees, if it may have subagents. */
function openSubagentsFolder(task: PolicySubject): string[] {
  if (!task.subagentLeads) return [];
  try {
    const folder = subagentsFolder(openRoot(task.settings.worktree_root, task), task.subagentLeads);
    makeFolders(folder, 0o700);
    // A link in its place could lead to something hidden.
    return realPath(folder) === folder ? [folder] : [];
  } catch {
    // No worktree can be made there either, and a subagent that needs one will say why.
    return [];
  }
}

/** Only a path that exists can have a rule. A folder whose parent is missing or read-only is not made. */
function makeWherePossible(folders: string[], mode?: number): void {
  for (const folder of folders.filter((path) => !realPath(path))) {
    try {
      mkdirSync(folder, { mode });
    } catch {
      // A command could not make the folder from inside the sandbox either.
    }
  }
}

/** Replaces any earlier mode. `/` gets no rule, since a rule for it would cover the sandbox's own /dev and /proc. */
function setMode(modes: Modes, mode: Rule['mode'], paths: string[]): void {
  for (const path of paths.map(realPath)) {
    if (path && path !== '/') modes.set(path, mode);
  }
}

/** Changes only writable paths. If the task has made one a link to something hidden, the target must stay hidden. */
function makeReadOnly(modes: Modes, paths: string[]): void {
  const exposed = paths.filter((path) => modeOf(realPath(path), modes) === 'write');
  setMode(modes, 'read', exposed);
}

/**
 * Renaming a folder would move protected paths away from their rules. A folder with a rule of its own cannot be
 * renamed.
 */
function pinFoldersAbove(modes: Modes): void {
  const above = [...modes].flatMap(([path, mode]) => (mode === 'write' ? [] : foldersAbove(path)));
  const movable = above.filter((path) => modeOf(path, modes) === 'write');
  setMode(modes, 'write', movable);
}

/** Another task may have replaced the folder with a link since this task was accepted. */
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

/** The folders that package managers write to. */
function packageCaches(env: Environment): string[] {
  const underHome = CACHES.map((cache) => join(env.HOME ?? '', cache));
  return [
    ...underHome,
    ...cargoCaches(env),
    ...goCaches(env),
    ...CACHE_VARIABLES.flatMap((name) => env[name] ?? []),
  ].filter(isAbsolute);
}

/** Cargo's caches, and the lock files that it needs in order to use them. */
function cargoCaches(env: Environment): string[] {
  const home = env.CARGO_HOME || join(env.HOME ?? '', '.cargo');
  const locks = ['.package-cache', '.package-cache-mutate'].map((name) => join(home, name)).filter(existsSync);
  return [join(home, 'git'), join(home, 'registry'), ...locks];
}

function goCaches(env: Environment): string[] {
  const workspace = env.GOPATH?.split(delimiter)[0] || join(env.HOME ?? '', 'go');
  return [join(workspace, 'pkg')];
}

/** The sockets of services that run any command for whoever connects. A read-only mount does not stop a connection. */
function commandServiceSockets(env: Environment): string[] {
  const user = process.getuid?.();
  const runtime = env.XDG_RUNTIME_DIR ?? `/run/user/${user}`;
  return [
    ...['bus', 'systemd', 'docker.sock', 'podman'].map((name) => join(runtime, name)),
    ...['dbus', 'systemd/private', 'docker.sock', 'podman', 'containerd', 'screen'].map((name) => join('/run', name)),
    ...['.docker/run', '.docker/desktop'].map((name) => join(env.HOME ?? '', name)),
    '/var/run/docker.sock',
    '/tmp/.X11-unix',
    join(env.TMUX_TMPDIR ?? '/tmp', `tmux-${user}`),
  ].filter(isAbsolute);
}
