import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

/** Where a checkout's parts are. Every git call is told all three, so a `.git` file that changes later misleads none. */
export interface Repository {
  top: string;
  /** Holds this checkout's HEAD and index. */
  gitDir: string;
  /** Holds the objects, branches and settings that all of the repository's worktrees share. */
  commonDir: string;
}

/** The checkout that contains `folder`. It starts no process, since most tasks outside git need none. */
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
