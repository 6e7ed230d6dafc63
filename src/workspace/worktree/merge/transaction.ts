import { existsSync, readFileSync, renameSync, statSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../../core/errors.ts';
import { newId } from '../../../core/ids.ts';
import type { ProcessIdentity } from '../../../core/processes.ts';
import type { Environment } from '../../../core/settings.ts';
import { deleteAll } from '../../../disk/folders.ts';
import { ownIdentity } from '../../../processes/identity.ts';
import { writeWhole } from '../../files.ts';
import type { RawPath } from '../../git/capture.ts';
import { openGit } from '../../git/open.ts';
import type { Repository } from '../../git/repository.ts';
import { removeWorktree } from '../actions.ts';
import { isPresent } from '../changes.ts';
import { baseRef, type ChangeSet, readRecord, writeRecord } from '../records.ts';
import { journalFiles, journalsFolder } from './journals-folder.ts';
import { applySwap, removeEmptiedFolders, type Swap, undoSwap } from './swap.ts';

// A merge happens wholly or not at all. It is begun, and then either committed and finished, or undone and dropped.
// Each of these steps can be repeated by another process, from the journal alone. The caller holds the repository's lock.

export type MergeIntent = Omit<MergeJournal, 'name' | 'owner' | 'swap'>;

/** Opens the journal and makes the staging folder. `startedAt` is the time by the checkout's file system. */
export async function beginMerge(
  intent: MergeIntent,
  env: Environment,
): Promise<{ journal: MergeJournal; startedAt: number }> {
  const id = newId();
  const staging = stagingFolder(intent.checkout, id);
  const swap = { top: intent.checkout.top, staging, changes: [], folders: [] };
  const journal = { ...intent, name: newJournalName(id, env), owner: ownIdentity(), swap };
  await writeJournal(journal, env);
  try {
    await mkdir(staging, { mode: 0o700 });
    await writeFile(join(staging, '.gitignore'), '*\n');
    return { journal, startedAt: statSync(staging).ctimeMs };
  } catch (error) {
    await dropMerge(journal, env);
    throw error;
  }
}

/** Puts the staged files in place. If it throws, the checkout may hold a part of them, until `undoMerge`. */
export async function commitMerge(journal: MergeJournal, swap: Swap, env: Environment): Promise<void> {
  journal.swap = swap;
  await writeJournal(journal, env);
  applySwap(swap);
  setJournalState(journal, 'merged');
}

/** Records a committed merge, and removes its worktree unless that is to be kept. */
export async function finishMerge(journal: MergeJournal, env: Environment): Promise<void> {
  removeEmptiedFolders(journal.swap);
  // First, since that frees the room which the rest may need.
  await deleteAll(journal.swap.staging);
  for (const { path, work } of journal.steps) {
    const known = readRecord(path, env);
    if (!known) continue;
    const record = { ...known, merged: work, conflicts: undefined };
    await writeRecord(record, env);
    if (path === journal.worktree && !journal.keepsWorktree) await removeWorktree(record, 'merged', env);
    // A later merge of the same worktree starts from this commit, so git must not collect it.
    else if (isPresent(record)) await keepCommit(journal.checkout, baseRef(record.worktree), work, env);
  }
  await removeJournal(journal, env);
}

/** Takes back what the checkout holds of a merge, apart from the files that it gives: those the user has edited since. */
export function undoMerge({ swap }: MergeJournal): RawPath[] {
  return existsSync(join(swap.staging, 'old')) ? undoSwap(swap) : [];
}

/** Forgets a merge of which the checkout holds nothing. */
export async function dropMerge(journal: MergeJournal, env: Environment): Promise<void> {
  setJournalState(journal, 'undone');
  await deleteAll(journal.swap.staging);
  await removeJournal(journal, env);
}

/** A file can be renamed only within one file system. git's own folder is out of sight, so it is the first choice. */
function stagingFolder({ top, gitDir }: Repository, id: string): string {
  return statSync(gitDir).dev === statSync(top).dev
    ? join(gitDir, `errand-merge-${id}`)
    : join(top, `.errand-merge-${id}`);
}

async function keepCommit(checkout: Repository, ref: string, commit: string, env: Environment): Promise<void> {
  await (await openGit(checkout, env)).run(['update-ref', ref, commit]);
}

/**
 * What another process needs to finish or undo a merge. It is written before the checkout is touched, and removed
 * when nothing of the merge is left to do. It is stored as JSON, so fields are only ever added.
 */
export interface MergeJournal {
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
  steps: ChangeSet[];
  keepsWorktree: boolean;
  swap: Swap;
}

/** While a merge is `open`, the checkout may hold a part of it. */
export type JournalState = 'open' | 'merged' | 'undone';

export function newJournalName(id: string, env: Environment): string {
  return join(journalsFolder(env), `${Date.now()}-${id}`);
}

export async function writeJournal(journal: MergeJournal, env: Environment): Promise<void> {
  await mkdir(journalsFolder(env), { recursive: true, mode: 0o700 });
  await writeWhole(`${journal.name}.open`, JSON.stringify(journal), { durable: journal.swap.changes.length > 0 });
}

/** The moment at which a merge has happened, or has not. A rename works on a full disk too. */
export function setJournalState({ name }: MergeJournal, state: 'merged' | 'undone'): void {
  if (existsSync(`${name}.open`)) renameSync(`${name}.open`, `${name}.${state}`);
}

export async function removeJournal({ name }: MergeJournal, env: Environment): Promise<void> {
  // With the drafts that a kill has left of it.
  const files = journalFiles(env).filter((file) => file.startsWith(`${name}.`));
  for (const file of files.toSorted((a, b) => b.length - a.length)) await rm(file, { force: true });
}

/** The merges that are under way or were cut off, newest first. */
export function readJournals(env: Environment): { journal: MergeJournal; state: JournalState }[] {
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
