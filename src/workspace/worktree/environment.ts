import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { errandHome } from '../../config/home.ts';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import { supportFolderOf, worktreeAround } from '../../disk/worktree-roots.ts';
import { type Move, readRecord, type WorktreeRecord } from './records.ts';
import { relocatePath } from './relocate.ts';

/** Variables that say where modules are looked for. They keep no path into the checkout, even one that has no copy. */
const MODULE_PATH = /^(PYTHONPATH|NODE_PATH|CLASSPATH|RUBYLIB|PERL5LIB)$/;
const INSTALLATION = /^(PATH|VIRTUAL_ENV|CONDA_PREFIX|UV_PROJECT_ENVIRONMENT|CARGO_TARGET_DIR|BUNDLE_\w+|GEM_\w+)$/;
/** Variables that say where the user, errand and the agent programs keep their own things. */
const PERSONAL = /^(HOME|(OLD)?PWD|_|GOPATH|TMPDIR|(ERRAND|XDG|GIT|CLAUDE|CODEX|GEMINI|OPENCODE|HERMES)_\w+)$/;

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

export function movesOf({ worktree, supplies }: WorktreeRecord): Move[] {
  return supplies?.moves ?? [[worktree.origin, worktree.path]];
}

/** The caller's environment for a process in the worktree, with what led to the checkout leading here instead. */
export function environmentIn(record: WorktreeRecord, env: Environment): Environment {
  const moves = movesOf(record);
  const relocated: Record<string, string | undefined> = { ...env };
  for (const [name, value] of Object.entries(env)) {
    if (value?.includes('/') && !PERSONAL.test(name)) relocated[name] = relocateVariable(name, value, moves);
  }
  for (const [name, folder] of Object.entries(redirectFolders(record.worktree.path))) {
    if (existsSync(folder)) relocated[name] = [folder, relocated[name]].filter(Boolean).join(delimiter);
  }
  return { ...relocated, ...record.supplies?.variables };
}

/**
 * The variables that `worktree_setup` gets as the caller has them, since it often copies from the checkout. Those
 * that choose a program or an installation still lead to the worktree.
 */
export function setupVariables(record: WorktreeRecord, env: Environment): Environment {
  const relocated = environmentIn(record, env);
  const isPlain = (name: string) => !MODULE_PATH.test(name) && !INSTALLATION.test(name);
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => relocated[name] !== value && isPlain(name)));
}

/** The folders of the PATH that lie in the checkout and have no copy. They may hold tools, so they stay on it. */
export function uncopiedPathFolders(record: WorktreeRecord, { PATH = '' }: Environment): string[] {
  const moves = movesOf(record);
  const isInCheckout = (folder: string) => isWithin(record.worktree.path, relocatePath(folder, moves));
  return PATH.split(delimiter).filter((folder) => isInCheckout(folder) && isUncopied(folder, moves));
}

function relocateVariable(name: string, value: string, moves: Move[]): string {
  const paths = value.split(delimiter).flatMap((path) => {
    const moved = relocatePath(path, moves);
    if (MODULE_PATH.test(name) || !isUncopied(path, moves)) return moved;
    return name === 'PATH' ? [moved, path] : path;
  });
  return paths.join(delimiter);
}

function isUncopied(path: string, moves: Move[]): boolean {
  return existsSync(path) && !existsSync(relocatePath(path, moves));
}
