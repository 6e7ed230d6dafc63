import { join } from 'node:path';
import { ErrandError } from '../../core/errors.ts';
import type { Environment } from '../../core/settings.ts';
import { captureFiles, withIndexCopy } from '../git/capture.ts';
import { configuredFilters } from '../git/filters.ts';
import { openGit } from '../git/open.ts';
import { findRepository, type Repository } from '../git/repository.ts';
import { commitTree, currentBranch, resolveRevision } from '../git/trees.ts';
import { savedAttributes } from './filters.ts';
import { outerRecord, type Snapshot } from './records.ts';

/** The first with `git merge-tree --write-tree`. */
const LEAST_GIT = { major: 2, minor: 38 };

/** Refuses a folder that cannot have a worktree. */
export async function requireRepository(cwd: string, env: Environment): Promise<void> {
  const version = await (await openGit(repositoryAround(cwd), env)).text(['version']);
  const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
  if (major > LEAST_GIT.major || (major === LEAST_GIT.major && minor >= LEAST_GIT.minor)) return;
  throw new ErrandError(
    'unsupported',
    `A worktree needs git ${LEAST_GIT.major}.${LEAST_GIT.minor} or later, and this is ${version}.`,
  );
}

/** Stores what the caller sees as a commit, without touching its files, index, branches or stash. */
export async function snapshotCheckout(cwd: string, env: Environment): Promise<Snapshot> {
  const repository = repositoryAround(cwd);
  const plain = await openGit(repository, env);
  // A parent task may have changed the settings, and its worktree's filters are the ones that the user had.
  const filters = outerRecord(repository, env)?.filters ?? configuredFilters(plain);
  const git = plain.with({ filters, attributesFile: savedAttributes(repository.top, env) });
  const [head, branch, { tree }] = await Promise.all([
    resolveRevision(git, 'HEAD'),
    currentBranch(git),
    withIndexCopy(git, join(repository.gitDir, 'index'), captureFiles),
  ]);
  const isClean = head !== undefined && tree === (await resolveRevision(git, `${head}^{tree}`));
  const commit = isClean ? head : await commitTree(git, tree, head ? [head] : [], 'Uncommitted work of the caller');
  return { origin: repository.top, commit, head, branch, filters };
}

export function repositoryAround(cwd: string): Repository {
  const repository = findRepository(cwd);
  if (repository) return repository;
  throw new ErrandError(
    'invalid_input',
    `A worktree needs a git repository, and ${cwd} is not in one. Run "git init" there, or leave out "worktree".`,
  );
}
