import { existsSync } from 'node:fs';
import { delimiter, join, relative } from 'node:path';
import { errandHome } from '../../config/home.ts';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import { supportFolderOf, worktreeAround } from '../../disk/worktree-roots.ts';
import { isBuildOutput } from '../files.ts';
import { taskGitVariables } from './filters.ts';
import { type PathMapping, readRecord, type WorktreeRecord } from './records.ts';
import { relocatePath } from './relocate.ts';

/** Variables that say where modules are looked for. They keep no path into the checkout, even one that has no copy. */
const MODULE_PATH_VARIABLE = /^(PYTHONPATH|NODE_PATH|CLASSPATH|RUBYLIB|PERL5LIB)$/;
const INSTALLATION_VARIABLE =
  /^(PATH|VIRTUAL_ENV|CONDA_PREFIX|UV_PROJECT_ENVIRONMENT|CARGO_TARGET_DIR|BUNDLE_\w+|GEM_\w+)$/;
/** Variables that say where the user, errand and the agent programs keep their own things. */
const PERSONAL_VARIABLE = /^(HOME|(OLD)?PWD|_|GOPATH|TMPDIR|(ERRAND|XDG|GIT|CLAUDE|CODEX|GEMINI|OPENCODE|HERMES)_\w+)$/;

/** The record of the worktree that holds `folder`: a task's own, or that of a task above it. */
export function recordAround(folder: string, env: Environment): WorktreeRecord | undefined {
  const top = worktreeAround(folder, { home: errandHome(env), env });
  return top === undefined ? undefined : readRecord(top, env);
}

/** The folders that go first on these search paths, if they exist. `prepare/redirects.ts` fills them. */
export function redirectFolders(worktree: string): { PATH: string; PYTHONPATH: string } {
  const support = supportFolderOf(worktree);
  return { PATH: join(support, 'bin'), PYTHONPATH: join(support, 'python') };
}

export function pathMappingsOf({ worktree, supplies }: WorktreeRecord): PathMapping[] {
  return supplies?.moves ?? [[worktree.origin, worktree.path]];
}

/** The caller's environment for a process in the worktree, with what led to the checkout leading here instead. */
export function environmentIn(record: WorktreeRecord, env: Environment): Environment {
  const mappings = pathMappingsOf(record);
  const relocated: Record<string, string | undefined> = { ...env };
  for (const [name, value] of Object.entries(env)) {
    if (value?.includes('/') && !PERSONAL_VARIABLE.test(name))
      relocated[name] = relocateVariable(name, value, mappings);
  }
  for (const [name, folder] of Object.entries(redirectFolders(record.worktree.path))) {
    if (existsSync(folder)) relocated[name] = [folder, relocated[name]].filter(Boolean).join(delimiter);
  }
  return { ...relocated, ...record.supplies?.variables, ...taskGitVariables(record.worktree.path, env) };
}

/**
 * The variables that `worktree_setup` gets as the caller has them, since it often copies from the checkout. Those
 * that choose a program or an installation still lead to the worktree.
 */
export function setupVariables(record: WorktreeRecord, env: Environment): Environment {
  const relocated = environmentIn(record, env);
  const isPlain = (name: string) => !MODULE_PATH_VARIABLE.test(name) && !INSTALLATION_VARIABLE.test(name);
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => relocated[name] !== value && isPlain(name)));
}

/** The paths in variables that still lead to the checkout, each with its variable. They may be tools, and have no copy. */
export function pathsLeftInCheckout(record: WorktreeRecord, env: Environment): [name: string, path: string][] {
  const mappings = pathMappingsOf(record);
  const isLeft = (path: string) => {
    const moved = relocatePath(path, mappings);
    return isWithin(record.worktree.path, moved) && staysInCheckout(path, moved, mappings);
  };
  return Object.entries(env)
    .filter(([name]) => !PERSONAL_VARIABLE.test(name) && !MODULE_PATH_VARIABLE.test(name))
    .flatMap(([name, value = '']) =>
      value
        .split(delimiter)
        .filter(isLeft)
        .map((path): [string, string] => [name, path]),
    );
}

function relocateVariable(name: string, value: string, mappings: PathMapping[]): string {
  const paths = value.split(delimiter).flatMap((path) => {
    const moved = relocatePath(path, mappings);
    if (MODULE_PATH_VARIABLE.test(name) || !staysInCheckout(path, moved, mappings)) return moved;
    return name === 'PATH' ? [moved, path] : path;
  });
  return paths.join(delimiter);
}

/** A path with no copy at `moved` stays in use, unless it is build output, which would be the checkout's code. */
function staysInCheckout(path: string, moved: string, mappings: PathMapping[]): boolean {
  if (moved === path || !existsSync(path) || existsSync(moved)) return false;
  return !mappings.some(([, to]) => isWithin(to, moved) && isBuildOutput(`${relative(to, moved)}/`));
}
