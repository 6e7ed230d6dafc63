import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

/** The folders of one checkout. Every git call is given all three, so a later change to `.git` cannot redirect it. */
export interface Repository {
  top: string;
  /** Holds this checkout's HEAD and index. */
  gitDir: string;
  /** Holds the objects, branches and settings that all of the repository's worktrees share. */
  commonDir: string;
}

/**
 * Finds the checkout that contains `folder`. This does not run git, so most tasks outside git start no process for it.
 */
export function findRepository(folder: string): Repository | undefined {
  for (let top = realpathSync(folder); ; top = dirname(top)) {
    const repository = repositoryAt(top);
    if (repository || top === dirname(top)) return repository;
  }
}

/** The checkout whose top is exactly `top`. */
export function repositoryAt(top: string): Repository | undefined {
  const dotGit = join(top, '.git');
  const gitDir = resolve(top, readPointerFile(dotGit)?.replace(/^gitdir: /, '') ?? dotGit);
  if (!existsSync(join(gitDir, 'HEAD'))) return undefined;
  return { top, gitDir, commonDir: resolve(gitDir, readPointerFile(join(gitDir, 'commondir')) ?? '.') };
}

function readPointerFile(file: string): string | undefined {
  try {
    return statSync(file).isFile() ? readFileSync(file, 'utf8').trimEnd() : undefined;
  } catch {
    return undefined;
  }
}
