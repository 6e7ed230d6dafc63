import { existsSync } from 'node:fs';
import { delimiter, join, relative } from 'node:path';
import { errandHome } from '../../config/home.ts';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import { supportFolderOf, worktreeAround } from '../../processes/worktree-roots.ts';
import { isBuildOutput } from '../files.ts';
import { taskGitVariables } from './filters.ts';
import { type PathMapping, readRecord, type WorktreeRecord } from './records.ts';
import { relocatePath } from './relocate.ts';

// Gives the processes in a worktree an environment that leads to the worktree instead of the user's checkout. Every
// task loads this file, so its imports must stay light.

/** Variables that say where to look for modules. Their paths are relocated even if the worktree has no copy. */
const MODULE_PATH_VARIABLE = /^(PYTHONPATH|NODE_PATH|CLASSPATH|RUBYLIB|PERL5LIB)$/;
/** Variables that choose a program or an installation. */
const INSTALLATION_VARIABLE =
  /^(PATH|VIRTUAL_ENV|CONDA_PREFIX|UV_PROJECT_ENVIRONMENT|CARGO_TARGET_DIR|BUNDLE_\w+|GEM_\w+)$/;
/** Variables that say where the user, errand and the agent programs keep their own files. These are never relocated. */
const PERSONAL_VARIABLE =
  /^(HOME|(OLD)?PWD|_|GOPATH|TMPDIR|(ERRAND|XDG|GIT|CLAUDE|CODEX|GEMINI|OPENCODE|HERMES|COPILOT|QWEN)_\w+)$/;

/** The record of the worktree that contains `folder`, which may be a task's own worktree or an ancestor task's. */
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

/** The caller's environment, with paths into the checkout replaced by the same paths in the worktree. */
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
 * The variables that `worktree_setup` gets with the caller's original values, because a setup command often copies from
 * the checkout. Variables that choose modules, a program or an installation still lead to the worktree.
 */
export function setupVariables(record: WorktreeRecord, env: Environment): Environment {
  const relocated = environmentIn(record, env);
  const isPlain = (name: string) => !MODULE_PATH_VARIABLE.test(name) && !INSTALLATION_VARIABLE.test(name);
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => relocated[name] !== value && isPlain(name)));
}

/** The paths in variables that still lead to the checkout, because the worktree has no copy and they may be tools. */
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

/**
 * Whether to keep using a path in the checkout. That is so if the worktree has no copy at `moved`, unless the path is
 * build output, which would run the checkout's code.
 */
function staysInCheckout(path: string, moved: string, mappings: PathMapping[]): boolean {
  if (moved === path || !existsSync(path) || existsSync(moved)) return false;
  return !mappings.some(([, to]) => isWithin(to, moved) && isBuildOutput(`${relative(to, moved)}/`));
}
