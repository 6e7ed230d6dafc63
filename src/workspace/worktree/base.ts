import { join } from 'node:path';
import { ErrandError } from '../../core/errors.ts';
import type { Environment } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { captureFiles, decodeRaw, withIndexCopy } from '../git/capture.ts';
import { configuredFilters } from '../git/filters.ts';
import { type Git, openGit } from '../git/open.ts';
import { findRepository, type Repository } from '../git/repository.ts';
import { commitTree, currentBranch, mergeTrees, resolveRevision } from '../git/trees.ts';
import { commitChanges, isPresent, readChanges } from './changes.ts';
import { savedAttributes } from './filters.ts';
import { type ChangeSet, parentRecord, readRecord, type Snapshot, type WorktreeRecord } from './records.ts';

// What a new worktree starts from: a snapshot of the caller's checkout, plus the changes of the tasks that it comes
// after.

/** The first version that has `git merge-tree --write-tree`. */
const MIN_GIT_VERSION = { major: 2, minor: 38 };

/** Throws unless a worktree can be made for this folder. */
export async function requireRepository(cwd: string, env: Environment): Promise<void> {
  const version = await (await openGit(repositoryAround(cwd), env)).text(['version']);
  const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
  if (major > MIN_GIT_VERSION.major || (major === MIN_GIT_VERSION.major && minor >= MIN_GIT_VERSION.minor)) return;
  throw new ErrandError(
    'unsupported',
    `A worktree needs git ${MIN_GIT_VERSION.major}.${MIN_GIT_VERSION.minor} or later, and this is ${version}.`,
  );
}

/** Stores the checkout's files as a commit, without touching its files, index, branches or stash. */
export async function snapshotCheckout(cwd: string, env: Environment): Promise<Snapshot> {
  const repository = repositoryAround(cwd);
  const plain = await openGit(repository, env);
  // In a parent task's worktree, the saved filters are used, because that task may have changed git's settings.
  const filters = parentRecord(repository, env)?.filters ?? configuredFilters(plain);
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

/**
 * The changes of these worktrees and everything that they inherited, each once, oldest first. Changes in another
 * repository are left out, and so are changes that the checkout already has.
 */
export async function changeSetsToInherit(git: Git, worktrees: Worktree[], env: Environment): Promise<ChangeSet[]> {
  const changeSets = new Map<string, ChangeSet>();
  for (const { path } of worktrees) {
    const record = readRecord(path, env);
    if (record?.origin.commonDir !== git.repository.commonDir) continue;
    for (const changeSet of record.inherited)
      if (!changeSets.has(changeSet.path)) changeSets.set(changeSet.path, changeSet);
    if (isPresent(record)) changeSets.set(path, await commitChanges(record, await readChanges(record, env)));
    else if (record.merged) changeSets.set(path, { path, base: `${record.merged}^`, work: record.merged });
  }
  return pendingChangeSets([...changeSets.values()], git.repository, env).map(({ changeSet }) => changeSet);
}

/**
 * Drops the change sets that have been merged into this checkout or discarded. Applied a second time, a merged change
 * set would undo or conflict with whatever has been built on it since.
 */
export function pendingChangeSets(
  changeSets: ChangeSet[],
  checkout: Repository,
  env: Environment,
): { changeSet: ChangeSet; owner?: WorktreeRecord }[] {
  const owned = changeSets.map((changeSet) => {
    const owner = readRecord(changeSet.path, env);
    return { changeSet, owner: owner?.origin.top === checkout.top ? owner : undefined };
  });
  return owned.filter(({ owner }) => !owner?.merged && owner?.removed !== 'discarded');
}

/** Commits the change sets on top of `start`. They become parents of that commit, so git keeps them as long as it. */
export async function commitChangeSets(git: Git, start: string, changeSets: ChangeSet[]): Promise<string> {
  if (changeSets.length === 0) return start;
  let tree = start;
  for (const changeSet of changeSets) {
    const merge = await mergeTrees(git, tree, changeSet);
    if (merge.conflicts.length > 0) {
      const files = merge.conflicts.map(decodeRaw).join(', ');
      throw new ErrandError('git_failed', `The changes of the tasks that this one comes after conflict in: ${files}.`);
    }
    tree = merge.tree;
  }
  return commitTree(git, tree, [start, ...changeSets.map(({ work }) => work)], 'Work of earlier tasks');
}
