import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { errandHome } from '../../config/home.ts';
import { codeOf, ErrandError } from '../../core/errors.ts';
import type { Environment } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { writeWhole } from '../files.ts';
import type { GitFilters } from '../git/filters.ts';
import type { Repository } from '../git/repository.ts';

/** The caller's checkout at one moment, uncommitted changes included. Worktrees start from a snapshot. */
export interface Snapshot {
  /** The top of the checkout. */
  origin: string;
  commit: string;
  /** The checkout's own last commit, on which `commit` builds. */
  head?: string;
  /** The branch that the checkout was on, or `null` if it was on none. */
  branch?: string | null;
  filters?: GitFilters;
}

/** The difference from the commit `base` to the commit `work`. */
export interface CommitRange {
  base: string;
  work: string;
}

/** One task's own changes. It is stored as JSON. */
export interface ChangeSet extends CommitRange {
  /** The path of the task's worktree. */
  path: string;
}

/** A worktree's changes as they were put on a branch. It holds for any branch that has its commits, and for no other. */
export interface Landing extends CommitRange {
  /** The latest task of the piece of work at the time. */
  taskId: string;
  /** The branch's last commit when the `land` command began. */
  start: string;
  /** Digests of the commits that were made for these changes, by which they are known after a rebase. */
  identities: string[];
  /** The worker's own commits that these changes include, by their ids in the worktree. */
  workersCommits: string[];
}

/** A folder of the user's, and the copy that stands for it in a worktree. Both are real paths. */
export type PathMapping = [from: string, to: string];

/** What a worktree was given besides the files that git tracks. Relative paths start at the worktree's top folder. */
export interface CopiedDependencies {
  /** Copied dependencies. Whatever the task does to these never counts among its changes. */
  dependencies: string[];
  /**
   * Other copied files, each with its change time after copying. A file that changes later counts as the task's change.
   */
  included: Record<string, number>;
  /** Which folders of the user's have a copy, and where. */
  moves: PathMapping[];
  /** Variables that the task's processes get. */
  variables: Record<string, string>;
  /** Paths that the checkout has and the worktree lacks. A folder ends with a slash. */
  lacks: string[];
  /** Whether a Python that was not copied has an editable install of the checkout. */
  sharesPython: boolean;
}

/** A submodule as the task found it. */
export interface Submodule {
  repository: Repository;
  filters: GitFilters;
  head: string;
  tree: string;
}

/**
 * What errand knows about a worktree. The record is kept in errand's home, where the agent cannot write, and it
 * outlasts the worktree. It is stored as JSON, so fields are only ever added.
 */
export interface WorktreeRecord {
  worktree: Worktree;
  origin: Repository;
  snapshot?: Snapshot;
  /** The changes of the tasks that this task came after, oldest first. The worktree's `base` includes them. */
  inherited: ChangeSet[];
  /** The only git filters that ever run on the worktree's files. */
  filters?: GitFilters;
  submodules?: Submodule[];
  /** Unset until dependencies have been copied. */
  supplies?: CopiedDependencies;
  /** An ignored file that has not changed since this time came with the worktree, and was not written by the task. */
  ignoredUntil: number;
  /** The worktree is still being made, or the process that was making it died. No agent has worked in it. */
  unfinished?: boolean;
  /** What `worktree_setup` wrote has been committed as the starting point. */
  isSetUp?: boolean;
  /** Digests of the conflicting hunks that a merge has reported. */
  conflicts?: string[];
  /** A commit of the changes that have been merged into the checkout. Its parent is what those changes started from. */
  merged?: string;
  /** Oldest first. */
  landings?: Landing[];
  /** The last task for which the worktree was moved on top of a branch. */
  movedFor?: string;
  /** Set if that branch had part of the work: `base` with that part, which `base` itself leaves out. */
  baseWithLanded?: string;
  /** Workers' commits that are not in the worktree's history: from before that move, and from merged subagents. */
  earlierCommits?: CommitRange[];
  /** The files in which that move left git's conflict markers. */
  markedFiles?: string[];
  /** Set during that move: a commit of the files as they are to be. The files on disk do not count meanwhile. */
  movingTo?: string;
  /** The worker's own commits among the merged changes. */
  mergedCommits?: CommitRange[];
  removed?: 'unchanged' | 'merged' | 'discarded';
}

export function recordsFolder(env: Environment): string {
  return join(errandHome(env), 'worktree-records');
}

/**
 * The path of one of a worktree's record files. `json` is the record itself, `index` is a git index of the files as the
 * task found them, and `attributes` says which of those files had a filter. `source` is what the worktree of a
 * task's first try was made from.
 */
export function recordFile(path: string, kind: 'json' | 'index' | 'attributes' | 'source', env: Environment): string {
  return join(recordsFolder(env), `${basename(path)}.${kind}`);
}

export function readRecord(path: string, env: Environment): WorktreeRecord | undefined {
  try {
    return JSON.parse(readFileSync(recordFile(path, 'json', env), 'utf8'));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** Every record that can be read. */
export function allRecords(env: Environment): WorktreeRecord[] {
  const files = existsSync(recordsFolder(env)) ? readdirSync(recordsFolder(env)) : [];
  return files.flatMap((file) => {
    try {
      return (file.endsWith('.json') && readRecord(basename(file, '.json'), env)) || [];
    } catch {
      return [];
    }
  });
}

export function requireRecord({ path }: Pick<Worktree, 'path'>, env: Environment): WorktreeRecord {
  const record = readRecord(path, env);
  if (!record) throw new ErrandError('not_found', `errand has no record of the worktree ${path}.`);
  return record;
}

export function writeRecord(record: WorktreeRecord, env: Environment): Promise<void> {
  return writeWhole(recordFile(record.worktree.path, 'json', env), JSON.stringify(record));
}

/** The record of a checkout that is itself one of errand's worktrees, as when a worktree task has a subagent. */
export function parentRecord({ top }: Repository, env: Environment): WorktreeRecord | undefined {
  const record = readRecord(top, env);
  return record?.worktree.path === top ? record : undefined;
}

/** The user's own checkout, from which this checkout has come through any number of errand's worktrees. */
export function rootCheckout(checkout: Repository, env: Environment): Repository {
  const parent = parentRecord(checkout, env);
  return parent ? rootCheckout(parent.origin, env) : checkout;
}

/** The task's folder, from the top of its worktree. It is empty for the top itself. */
export function subfolderOf({ worktree }: WorktreeRecord): string {
  return relative(worktree.path, worktree.folder);
}

/** The worktree's git folders, worked out without its `.git` file, which the agent may have changed. */
export function repositoryOf({ worktree, origin }: Pick<WorktreeRecord, 'worktree' | 'origin'>): Repository {
  const { commonDir } = origin;
  return { top: worktree.path, gitDir: join(commonDir, 'worktrees', basename(worktree.path)), commonDir };
}

/** The ref that protects `base` from git's garbage collection, wherever the agent moves its branch. */
export function baseRef({ path }: Worktree): string {
  return `refs/errand/${basename(path)}`;
}

/** The ref that holds the checkout as of the last conflict, uncommitted changes included, for the agent to merge. */
export function checkoutRef(worktree: Worktree): string {
  return `${baseRef(worktree)}-checkout`;
}

/** The ref that protects the earlier states of the work that the record names: as landed, and from before a move. */
export function keptRef(worktree: Worktree): string {
  return `${baseRef(worktree)}-kept`;
}

/** The path of the lock that is held while the repository's list of worktrees changes, and throughout a merge. */
export function lockOf({ commonDir }: Repository): string {
  return join(commonDir, 'errand-lock');
}
