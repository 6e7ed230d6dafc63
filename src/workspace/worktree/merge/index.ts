import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { messageOf } from '../../../core/errors.ts';
import type { Environment } from '../../../core/settings.ts';
import { oneLine, shortId } from '../../../core/text.ts';
import type { Worktree } from '../../../core/worktree.ts';
import { isAlive } from '../../../processes/identity.ts';
import { decodeRaw } from '../../git/capture.ts';
import { openGit } from '../../git/open.ts';
import type { Repository } from '../../git/repository.ts';
import { currentBranch } from '../../git/trees.ts';
import { withLock } from '../../lock.ts';
import { type InUseCheck, skipped, skippedAsGone } from '../actions.ts';
import { isPresent } from '../changes.ts';
import { lockOf, readRecord } from '../records.ts';
import { type MergeResult, mergeInto, nearestCheckout, optionalMessage, toMergeError } from './merge.ts';
import {
  dropMerge,
  finishMerge,
  type JournalState,
  type MergeJournal,
  readJournals,
  undoMerge,
} from './transaction.ts';

// Starts a merge under the repository's lock, and first finishes or undoes any merge that a crash interrupted.

interface MergeOptions {
  /** Merge only if the changes still match this digest. */
  digest?: string;
  /** The worktrees of the task's leads. Once one of them is merged, the task's work follows it to its checkout. */
  leads?: string[];
  whyInUse?: InUseCheck;
}

/** Merges a worktree into the checkout that it came from. `written` are the files that its task modified. */
export async function mergeWorktree(
  { path }: Worktree,
  env: Environment,
  written: string[] = [],
  { digest, leads, whyInUse }: MergeOptions = {},
): Promise<MergeResult> {
  const known = readRecord(path, env);
  if (!known) return skippedAsGone(path, known);
  const checkout = nearestCheckout(known.origin, env, leads);
  if (!checkout) return skipped(`The checkout ${known.origin.top} is gone.`);
  const merging = withMergeLock(checkout, env, async (notices): Promise<MergeResult> => {
    const inUse = whyInUse?.();
    if (inUse) return { ...skipped(inUse), ...optionalMessage(...notices, inUse) };
    const record = readRecord(path, env);
    const result =
      record && isPresent(record)
        ? await mergeInto(checkout, record, written, env, digest)
        : skippedAsGone(path, record);
    return { ...result, ...optionalMessage(...notices, result.message) };
  });
  return merging.catch((error) => Promise.reject(toMergeError(error)));
}

/**
 * Runs `use` while no merge into this repository is running or half done. Interrupted merges are recovered first, and
 * `use` gets a notice about each.
 */
export function withMergeLock<T>(
  checkout: Repository,
  env: Environment,
  use: (notices: string[]) => Promise<T>,
): Promise<T> {
  return withLock(lockOf(checkout), async () => use(await recoverRepository(checkout, env)));
}

/** Finishes or undoes each merge whose process has died, and returns a notice about each. */
export async function recoverMerges(env: Environment): Promise<string[]> {
  const notices: string[] = [];
  for (const { journal } of readJournals(env).filter((each) => !isAlive(each.journal.owner))) {
    const { checkout } = journal;
    try {
      // A missing checkout may be on a disk that is not mounted just now, so its journal is kept.
      if (existsSync(checkout.commonDir))
        notices.push(...(await withMergeLock(checkout, env, async (recovered) => recovered)));
    } catch (error) {
      notices.push(`${describeInterruption(journal)}, and errand could not yet finish or undo it: ${messageOf(error)}`);
    }
  }
  return notices;
}

/** The caller holds the lock, so every journal of this repository belongs to a merge that was interrupted. */
async function recoverRepository({ commonDir }: Repository, env: Environment): Promise<string[]> {
  const notices: string[] = [];
  for (const { journal, state } of readJournals(env)) {
    if (journal.checkout.commonDir === commonDir)
      notices.push(`${describeInterruption(journal)}. ${await recoverMerge(journal, state, env)}`);
  }
  return notices;
}

async function recoverMerge(journal: MergeJournal, state: JournalState, env: Environment): Promise<string> {
  const finished = 'errand has finished it, and all of its work is in your files.';
  if (state === 'merged') {
    await finishMerge(journal, env);
    return finished;
  }
  const edited = state === 'open' ? undoMerge(journal) : [];
  // The edited files hold both the task's changes and the user's newer edits. They cannot be undone, so errand tries to
  // complete the merge instead.
  const isFinished = edited.length > 0 && (await mergeAgain(journal, env));
  await dropMerge(journal, env);
  if (isFinished) return finished;
  const again = `To merge it, run: errand merge ${taskOf(journal)}`;
  if (edited.length === 0) return `errand has undone it, and your files are as they were. ${again}`;
  const files = oneLine(edited.map(decodeRaw).join(', '), 400);
  return `errand has undone it, but for the files that you have edited since, which may hold its changes: ${files}. ${again}`;
}

async function mergeAgain(
  { checkout, branch, worktree, written, digest }: MergeJournal,
  env: Environment,
): Promise<boolean> {
  const record = readRecord(worktree, env);
  if (!record || !isPresent(record)) return record?.removed === 'merged';
  if (branch !== (await currentBranch(await openGit(checkout, env)))) return false;
  const { state, stale } = await mergeInto(checkout, record, written, env, digest);
  return state !== 'conflict' && !stale;
}

function describeInterruption(journal: MergeJournal): string {
  return `The merge of ${taskOf(journal)} into ${journal.checkout.top} was interrupted`;
}

function taskOf({ worktree }: MergeJournal): string {
  return shortId(basename(worktree));
}
