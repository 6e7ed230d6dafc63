import { existsSync, readFileSync, renameSync, statSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../../core/errors.ts';
import { newId } from '../../../core/ids.ts';
import type { ProcessIdentity } from '../../../core/processes.ts';
import type { Environment } from '../../../core/settings.ts';
import { deleteAll } from '../../../processes/folders.ts';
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

// A merge happens wholly or not at all. After `beginMerge` comes either `commitMerge` and `finishMerge`, or `undoMerge`
// and `dropMerge`. After a crash, another process can repeat each step from the journal alone. The caller holds the
// repository's lock.

/**
 * What another process needs in order to finish or undo a merge. The journal is written before the checkout is touched,
 * and removed when nothing is left to do. It is stored as JSON, so fields are only ever added.
 */
export interface MergeJournal {
  /** The path of the journal's file without the extension. The extension is the `JournalState`. */
  name: string;
  owner: ProcessIdentity;
  checkout: Repository;
  branch: string | null;
  /** The path of the worktree that is merged. */
  worktree: string;
  /** The files that the task is known to have modified. */
  written: string[];
  /** The digest of the changes that were reviewed, if the merge may take no others. */
  digest?: string;
  /** The change sets that count as merged once the files are in place. */
  steps: ChangeSet[];
  keepsWorktree: boolean;
  swap: Swap;
}

/** While a merge is `open`, the checkout may hold a part of it. */
export type JournalState = 'open' | 'merged' | 'undone';

export type MergeIntent = Omit<MergeJournal, 'name' | 'owner' | 'swap'>;

/**
 * Writes the journal and makes the staging folder. `startedAt` is the time by the clock of the checkout's file system.
 */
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

/** Puts the staged files in place. If this throws, the checkout may hold some of them until `undoMerge` is called. */
export async function commitMerge(journal: MergeJournal, swap: Swap, env: Environment): Promise<void> {
  journal.swap = swap;
  await writeJournal(journal, env);
  applySwap(swap);
  setJournalState(journal, 'merged');
}

/** Records a committed merge, and removes its worktree unless that is to be kept. */
export async function finishMerge(journal: MergeJournal, env: Environment): Promise<void> {
  removeEmptiedFolders(journal.swap);
  // The staging folder goes first, since that frees disk space which the other steps may need.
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

/** Takes a merge's files out of the checkout again, except those that the user has edited since, which it returns. */
export function undoMerge({ swap }: MergeJournal): RawPath[] {
  return existsSync(join(swap.staging, 'old')) ? undoSwap(swap) : [];
}

/** Deletes the journal and the staging folder of a merge that has left nothing in the checkout. */
export async function dropMerge(journal: MergeJournal, env: Environment): Promise<void> {
  setJournalState(journal, 'undone');
  await deleteAll(journal.swap.staging);
  await removeJournal(journal, env);
}

/** The merges that are running or were interrupted, newest first. */
export function readJournals(env: Environment): { journal: MergeJournal; state: JournalState }[] {
  return journalFiles(env).flatMap((file) => {
    const state = (['open', 'merged', 'undone'] as const).find((ending) => file.endsWith(`.${ending}`));
    try {
      return state ? { journal: JSON.parse(readFileSync(file, 'utf8')), state } : [];
    } catch (error) {
      // Either the merge has just renamed or removed its journal, or a power cut damaged a journal that listed no file
      // yet.
      if (codeOf(error) === 'ENOENT' || error instanceof SyntaxError) return [];
      throw error;
    }
  });
}

/** A rename works only within one file system. git's own folder is preferred, because the user does not see it. */
function stagingFolder({ top, gitDir }: Repository, id: string): string {
  return statSync(gitDir).dev === statSync(top).dev
    ? join(gitDir, `errand-merge-${id}`)
    : join(top, `.errand-merge-${id}`);
}

async function keepCommit(checkout: Repository, ref: string, commit: string, env: Environment): Promise<void> {
  await (await openGit(checkout, env)).run(['update-ref', ref, commit]);
}

function newJournalName(id: string, env: Environment): string {
  return join(journalsFolder(env), `${Date.now()}-${id}`);
}

async function writeJournal(journal: MergeJournal, env: Environment): Promise<void> {
  await mkdir(journalsFolder(env), { recursive: true, mode: 0o700 });
  await writeWhole(`${journal.name}.open`, JSON.stringify(journal), { durable: journal.swap.changes.length > 0 });
}

/** Decides for good whether a merge has happened. This is a rename, so it works on a full disk too. */
function setJournalState({ name }: MergeJournal, state: 'merged' | 'undone'): void {
  if (existsSync(`${name}.open`)) renameSync(`${name}.open`, `${name}.${state}`);
}

async function removeJournal({ name }: MergeJournal, env: Environment): Promise<void> {
  // This includes any temporary file that a killed process left while writing the journal.
  const files = journalFiles(env).filter((file) => file.startsWith(`${name}.`));
  for (const file of files.toSorted((a, b) => b.length - a.length)) await rm(file, { force: true });
}
