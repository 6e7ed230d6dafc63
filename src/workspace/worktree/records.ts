import { readFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { codeOf, ErrandError } from '../../core/errors.ts';
import type { Worktree } from '../../core/worktree.ts';
import { writeWhole } from '../files.ts';
import type { Repository } from '../git/repository.ts';

/** One task's own changes: the difference between two commits. */
export interface Step {
  /** The path of the task's worktree. */
  path: string;
  base: string;
  work: string;
}

/** What errand knows of a worktree. It lies outside it, where the agent cannot write, and outlasts it. */
export interface WorktreeRecord {
  worktree: Worktree;
  origin: Repository;
  /** The work of the tasks that this one came after, oldest first. `base` includes it. */
  inherited: Step[];
  /** Ignored files that have not changed since this time came with the worktree, and are not the task's work. */
  ignoredUntil: number;
  isSetUp?: boolean;
  /** The commit of its work that has reached the origin. */
  merged?: string;
  removed?: 'unchanged' | 'merged' | 'discarded';
}

/** `json` is the record. `index` is a git index of the files as the task found them. */
export function recordFile(path: string, kind: 'json' | 'index'): string {
  return join(dirname(dirname(path)), 'worktree-records', `${basename(path)}.${kind}`);
}

export async function readRecord(path: string): Promise<WorktreeRecord | undefined> {
  try {
    return JSON.parse(await readFile(recordFile(path, 'json'), 'utf8'));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

export async function requireRecord({ path }: Pick<Worktree, 'path'>): Promise<WorktreeRecord> {
  const record = await readRecord(path);
  if (!record) throw new ErrandError('not_found', `errand has no record of the worktree ${path}.`);
  return record;
}

export function writeRecord(record: WorktreeRecord): Promise<void> {
  return writeWhole(recordFile(record.worktree.path, 'json'), JSON.stringify(record));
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

/** Held while the repository's list of worktrees changes, and for the whole of a merge. */
export function lockOf({ commonDir }: Repository): string {
  return join(commonDir, 'errand-lock');
}
