import { existsSync, statSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { newId } from '../../../core/ids.ts';
import type { Environment } from '../../../core/settings.ts';
import { deleteAll } from '../../../disk/folders.ts';
import { ownIdentity } from '../../../processes/identity.ts';
import type { RawPath } from '../../git/capture.ts';
import { openGit } from '../../git/open.ts';
import type { Repository } from '../../git/repository.ts';
import { baseRef, readRecord, writeRecord } from '../records.ts';
import { removeWorktree } from '../remove.ts';
import { isPresent } from '../work.ts';
import { decideJournal, type Journal, newJournalName, removeJournal, writeJournal } from './journal.ts';
import { applySwap, removeEmptiedFolders, type Swap, undoSwap } from './swap.ts';

// A merge happens wholly or not at all. It is begun, and then either committed and finished, or undone and dropped.
// Each of these steps can be repeated by another process, from the journal alone. The caller holds the repository's lock.

export type Intent = Omit<Journal, 'name' | 'owner' | 'swap'>;

/** Opens the journal and makes the staging folder. `startedAt` is the time by the checkout's file system. */
export async function beginMerge(intent: Intent, env: Environment): Promise<{ journal: Journal; startedAt: number }> {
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
export async function commitMerge(journal: Journal, swap: Swap, env: Environment): Promise<void> {
  journal.swap = swap;
  await writeJournal(journal, env);
  applySwap(swap);
  decideJournal(journal, 'merged');
}

/** Records a committed merge, and removes its worktree unless that is to be kept. */
export async function finishMerge(journal: Journal, env: Environment): Promise<void> {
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
export function undoMerge({ swap }: Journal): RawPath[] {
  return existsSync(join(swap.staging, 'old')) ? undoSwap(swap) : [];
}

/** Forgets a merge of which the checkout holds nothing. */
export async function dropMerge(journal: Journal, env: Environment): Promise<void> {
  decideJournal(journal, 'undone');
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
