import { dirname, join } from 'node:path';
import { ErrandError } from '../../core/errors.ts';
import type { Environment, Settings } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { makePrivateFolder, SCRATCH_ROOT, scratchOf, tempOf } from '../scratch.ts';
import { findGitData } from './git-data.ts';
import { isWithin, realPath } from './paths.ts';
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

/** What one confined process of the task may touch. `alsoWritable` holds under `read` access too. */
export function policyFor(task: PolicySubject, alsoWritable: string[] = []): Policy {
  const { taskId, settings, env, home, brief = '' } = task;
  const folder = realFolder(task);
  const git = findGitData(folder);
  const mayWrite = settings.access !== 'read';
  const temp = tempOf(taskId);
  makePrivateFolder(temp);

  // Of two rules for one path, the later one holds.
  const rules = new Map<string, Rule['mode']>();
  const apply = (mode: Rule['mode'], paths: string[]) => {
    for (const path of paths.flatMap((path) => realPath(path) ?? [])) rules.set(path, mode);
  };
  const own = [folder, ...(git?.writable ?? [])];
  apply('read', [git?.top ?? folder, ...own, scratchOf(taskId)]);
  apply('write', [...(mayWrite ? [...own, ...packageCaches(env)] : []), ...alsoWritable]);
  apply('hide', [home, SCRATCH_ROOT, ...commandServices(env)]);

  // A guard only takes away. If the task has made one a link to something hidden, that must not come into view.
  const guarded = [...(git?.guarded ?? []), join(folder, 'errand.yaml'), join(git?.top ?? folder, 'errand.yaml')];
  apply(
    'read',
    guarded.filter((path) => modeOf(realPath(path), rules) === 'write'),
  );

  // A folder with a rule of its own cannot be renamed, which would carry off what is protected below it.
  const protectedPaths = [...rules].filter(([, mode]) => mode !== 'write').map(([path]) => path);
  apply(
    'write',
    protectedPaths.flatMap(foldersAbove).filter((path) => modeOf(path, rules) === 'write'),
  );

  // Everything is readable unless hidden, and a rule for `/` would cover the sandbox's own /dev and /proc.
  rules.delete('/');
  const ordered = [...rules].map(([path, mode]) => ({ path, mode })).sort((a, b) => a.path.length - b.path.length);
  return { taskId, rules: ordered, temp, brief };
}

/** Another task may have replaced the folder with a link since this one was accepted. */
function realFolder({ folder, worktree, settings }: PolicySubject): string {
  const real = realPath(folder) ?? folder;
  if (worktree ? !isWithin(real, realPath(worktree.path) ?? worktree.path) : real !== folder) {
    throw new ErrandError('access_denied', `The task's folder ${folder} has become a link to ${real}.`);
  }
  if (real === '/' && settings.access !== 'read') {
    throw new ErrandError('access_denied', 'A task cannot be confined to /. Choose another cwd, or access: full.');
  }
  return real;
}

function modeOf(path: string | undefined, rules: Map<string, Rule['mode']>): Rule['mode'] | undefined {
  if (path === undefined || path === '/') return undefined;
  return rules.get(path) ?? modeOf(dirname(path), rules);
}

function foldersAbove(path: string): string[] {
  return path === '/' ? [] : [dirname(path), ...foldersAbove(dirname(path))];
}
