import { existsSync, readFileSync, renameSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../../core/errors.ts';
import type { ProcessIdentity } from '../../../core/processes.ts';
import type { Environment } from '../../../core/settings.ts';
import { writeWhole } from '../../files.ts';
import type { Repository } from '../../git/repository.ts';
import type { Step } from '../records.ts';
import { journalFiles, journalsFolder } from './journals-folder.ts';
import type { Swap } from './swap.ts';

/**
 * What another process needs to finish or undo a merge. It is written before the checkout is touched, and removed
 * when nothing of the merge is left to do. It is stored as JSON, so fields are only ever added.
 */
export interface Journal {
  /** Its file's path without the ending, which is its state. */
  name: string;
  owner: ProcessIdentity;
  checkout: Repository;
  branch: string | null;
  /** The path of the worktree that is merged. */
  worktree: string;
  /** The files that the task is known to have modified. */
  written: string[];
  /** The work that counts as merged once the files are in place. */
  steps: Step[];
  keepsWorktree: boolean;
  swap: Swap;
}

/** While a merge is `open`, the checkout may hold a part of it. */
export type JournalState = 'open' | 'merged' | 'undone';

export function newJournalName(id: string, env: Environment): string {
  return join(journalsFolder(env), `${Date.now()}-${id}`);
}

export async function writeJournal(journal: Journal, env: Environment): Promise<void> {
  await mkdir(journalsFolder(env), { recursive: true, mode: 0o700 });
  await writeWhole(`${journal.name}.open`, JSON.stringify(journal), { durable: journal.swap.changes.length > 0 });
}

/** The moment at which a merge has happened, or has not. A rename works on a full disk too. */
export function decideJournal({ name }: Journal, state: 'merged' | 'undone'): void {
  if (existsSync(`${name}.open`)) renameSync(`${name}.open`, `${name}.${state}`);
}

export async function removeJournal({ name }: Journal, env: Environment): Promise<void> {
  // With the drafts that a kill has left of it.
  const files = journalFiles(env).filter((file) => file.startsWith(`${name}.`));
  for (const file of files.toSorted((a, b) => b.length - a.length)) await rm(file, { force: true });
}

/** The merges that are under way or were cut off, newest first. */
export function readJournals(env: Environment): { journal: Journal; state: JournalState }[] {
  return journalFiles(env).flatMap((file) => {
    const state = (['open', 'merged', 'undone'] as const).find((ending) => file.endsWith(`.${ending}`));
    try {
      return state ? { journal: JSON.parse(readFileSync(file, 'utf8')), state } : [];
    } catch (error) {
      // Its merge has just moved on, or a power cut took it before it listed any file.
      if (codeOf(error) === 'ENOENT' || error instanceof SyntaxError) return [];
      throw error;
    }
  });
}
