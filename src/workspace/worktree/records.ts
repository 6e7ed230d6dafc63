import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { errandHome } from '../../config/home.ts';
import { codeOf, ErrandError } from '../../core/errors.ts';
import type { Environment } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { writeWhole } from '../files.ts';
import type { GitFilters } from '../git/filters.ts';
import type { Repository } from '../git/repository.ts';

/** What a caller saw in its checkout, uncommitted work included, for worktrees to start from. */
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

/** One task's own changes: the difference between two commits. */
export interface ChangeSet {
  /** The path of the task's worktree. */
  path: string;
  base: string;
  work: string;
}

/** A folder of the user's, and the copy that stands for it in a worktree. Both are real paths. */
export type PathMapping = [from: string, to: string];

/** What a worktree was given besides the files that git keeps. Relative paths start at its top. */
export interface CopiedDependencies {
  /** Copies that are never the task's work, whatever it does to them. */
  dependencies: string[];
  /** Other copied files, each with the time of its last change. One that changes later is the task's work. */
  included: Record<string, number>;
  moves: PathMapping[];
  /** Variables that the task's processes get. */
  variables: Record<string, string>;
  /** What the checkout has and the worktree has not. A folder ends with a slash. */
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
 * What errand knows of a worktree. It lies in errand's home, where the agent cannot write, and outlasts the worktree.
 * It is stored as JSON, so fields are only ever added.
 */
export interface WorktreeRecord {
  worktree: Worktree;
  origin: Repository;
  snapshot?: Snapshot;
  /** The work of the tasks that this one came after, oldest first. `base` includes it. */
  inherited: ChangeSet[];
  /** The only filters that ever run on its files. */
  filters?: GitFilters;
  submodules?: Submodule[];
  supplies?: CopiedDependencies;
  /** Ignored files that have not changed since this time came with the worktree, and are not the task's work. */
  ignoredUntil: number;
  /** It is still being made, or whatever made it was cut off. No agent has been in it. */
  unfinished?: boolean;
  isSetUp?: boolean;
  /** Digests of the conflicting hunks that a merge has reported. */
  conflicts?: string[];
  /** The commit of its work that has reached the origin. Its parent is what that work started from. */
  merged?: string;
  removed?: 'unchanged' | 'merged' | 'discarded';
}

export function recordsFolder(env: Environment): string {
  return join(errandHome(env), 'worktree-records');
}

/**
 * `json` is the record. `index` is a git index of the files as the task found them, and `attributes` says which of
 * them had a filter.
 */
export function recordFile(path: string, kind: 'json' | 'index' | 'attributes', env: Environment): string {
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

export function requireRecord({ path }: Pick<Worktree, 'path'>, env: Environment): WorktreeRecord {
  const record = readRecord(path, env);
  if (!record) throw new ErrandError('not_found', `errand has no record of the worktree ${path}.`);
  return record;
}

export function writeRecord(record: WorktreeRecord, env: Environment): Promise<void> {
  return writeWhole(recordFile(record.worktree.path, 'json', env), JSON.stringify(record));
}

/** The record of the worktree that this one was made from, if it was made from one of errand's. */
export function parentRecord({ top }: Repository, env: Environment): WorktreeRecord | undefined {
  const record = readRecord(top, env);
  return record?.worktree.path === top ? record : undefined;
}

/** The worktree's own place in the repository, worked out without its `.git` file. */
export function repositoryOf({ worktree, origin }: Pick<WorktreeRecord, 'worktree' | 'origin'>): Repository {
  const { commonDir } = origin;
  return { top: worktree.path, gitDir: join(commonDir, 'worktrees', basename(worktree.path)), commonDir };
}

/** Keeps `base` from git's garbage collection, wherever the agent moves its branch. */
export function baseRef({ path }: Worktree): string {
  return `refs/errand/${basename(path)}`;
}

/** The checkout as it was at the last conflict, uncommitted work included, for the agent to merge or rebase on. */
export function checkoutRef(worktree: Worktree): string {
  return `${baseRef(worktree)}-checkout`;
}

/** Held while the repository's list of worktrees changes, and for the whole of a merge. */
export function lockOf({ commonDir }: Repository): string {
  return join(commonDir, 'errand-lock');
}
