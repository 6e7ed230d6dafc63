import { existsSync, statfsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, ErrandError, messageOf } from '../../../core/errors.ts';
import type { Environment } from '../../../core/settings.ts';
import { oneLine, shortId } from '../../../core/text.ts';
import { STALE } from '../../../core/views.ts';
import { decodeRaw, type RawPath } from '../../git/capture.ts';
import { configuredFilters } from '../../git/filters.ts';
import { type Git, openGit } from '../../git/open.ts';
import type { Repository } from '../../git/repository.ts';
import { commitTree, currentBranch, isMovedAside, resolveRevision } from '../../git/trees.ts';
import { keepMergedCommits } from '../../land/merged-commits.ts';
import { readOwnCommits } from '../../land/work.ts';
import type { ActionResult } from '../actions.ts';
import { pendingChangeSets, snapshotCheckout } from '../base.ts';
import { applyOnto, commitChanges, isPresent, readChanges, type WorktreeChanges } from '../changes.ts';
import { digestOf } from '../digest.ts';
import { checkoutRef, parentRecord, type WorktreeRecord, writeRecord } from '../records.ts';
import { findUnmergeable } from '../unmergeable.ts';
import { type ChangeSetConflict, hasMarkers, type MergeSides, planMerge } from './plan.ts';
import { ConcurrentEditError, stageMerge, unwritableFiles } from './swap.ts';
import {
  beginMerge,
  commitMerge,
  dropMerge,
  finishMerge,
  type MergeIntent,
  type MergeJournal,
  undoMerge,
} from './transaction.ts';

export interface MergeResult extends ActionResult {
  /** After a conflict: what to tell the task's agent so that it resolves it. */
  request?: string;
  /** The paths of the earlier tasks' worktrees whose changes, as they now stand, came with this merge. */
  brought?: string[];
}

type MergeTry = { journal: MergeJournal } | ChangeSetConflict | { unwritable: string[] };

/** The only failure after which the checkout still holds part of a merge. */
class HalfMergedError extends ErrandError {}

/** How long to wait before each retry, when the user is saving the very files that are being merged. */
const RETRY_DELAYS_MS = [50, 300, 1100];
/** errand's markers name a commit, which tells them from markers that a file holds on purpose. */
const OWN_MARKER = /^[<|>]{7,} [\da-f]{7,}\b/m;
const NEARLY_FULL_BYTES = 1 << 20;

/**
 * Applies the task's changes, and any inherited changes that are not merged yet, to the checkout's files. `written` are
 * the files that the task is known to have modified, which are never taken for build output. With a `digest`,
 * only changes that match it are applied. The caller holds the repository's lock.
 */
export async function mergeInto(
  checkout: Repository,
  record: WorktreeRecord,
  written: string[],
  env: Environment,
  digest?: string,
): Promise<MergeResult> {
  const { path, folder } = record.worktree;
  const authored = written.map((file) => relative(path, join(folder, file)));
  const [git, changes] = await Promise.all([
    openGit(checkout, env, { filters: record.filters }),
    readChanges(record, env),
  ]);
  if (digest !== undefined && digest !== (await digestOf(record, changes, env))) return STALE;
  const [branch, own, { unmergeable, ignored }, unresolved] = await Promise.all([
    currentBranch(git),
    commitChanges(record, changes),
    findUnmergeable(record, changes, env, authored),
    unresolvedFiles(record, changes),
  ]);
  if (unresolved.files.length > 0) {
    const message = 'The task has left the conflicts of a rebase or a merge in its worktree.';
    const request = 'Resolve the conflicts in your worktree, and finish the rebase or merge that you began.';
    return { state: 'conflict', ...unresolved, branch, message, request };
  }

  const inherited = pendingChangeSets(record.inherited, record.origin, env);
  const unmerged = { ...own, base: await unmergedBase(changes, record) };
  const toApply = [...inherited.map(({ changeSet }) => changeSet), unmerged];
  const toMarkMerged = [...inherited.flatMap(({ changeSet, owner }) => (owner ? changeSet : [])), own];
  const intent = {
    checkout,
    branch,
    worktree: path,
    written,
    digest,
    steps: toMarkMerged,
    keepsWorktree: unmergeable.length > 0,
  };
  const sides = { checkout: git, worktree: changes.git, changeSets: toApply, reported: record.conflicts ?? [] };
  const { commits } = await readOwnCommits(record, changes);
  const tried = await withRetries(() => tryMerge(intent, sides, env));

  const branchNote = branchChangeNote(record, checkout, branch);
  if ('unwritable' in tried) {
    return { state: 'conflict', files: tried.unwritable, branch, message: 'You may not write in their folders.' };
  }
  if ('hunks' in tried) {
    const advice = await recordConflict(tried, { git, record, env });
    const { files, hunks } = tried;
    return { state: 'conflict', files, hunks, branch, ...advice, ...optionalMessage(branchNote, advice.message) };
  }
  const files = tried.journal.swap.changes.map((change) => decodeRaw(change.path)).sort();
  const cleanupFailure = await finishMerge(tried.journal, env).catch(
    (error) => `The next errand command will remove its worktree, which failed now: ${messageOf(error)}`,
  );
  if (commits.length > 0) await keepMergedCommits(git, { record, commits, env }).catch(() => {});
  const note = worktreeNote(unmergeable, ignored);
  const state = files.length === 0 && unmergeable.length > 0 ? 'unchanged' : 'merged';
  const brought = await unchangedSinceInherited(inherited, env);
  return {
    state,
    files,
    branch,
    ...optionalMessage(branchNote, cleanupFailure || note),
    ...(brought.length > 0 && { brought }),
  };
}

/** An earlier task may have been resumed since its changes were inherited, and then it still has work to merge. */
async function unchangedSinceInherited(
  inherited: ReturnType<typeof pendingChangeSets>,
  env: Environment,
): Promise<string[]> {
  const paths: string[] = [];
  for (const { changeSet, owner } of inherited) {
    if (!owner || !isPresent(owner)) continue;
    const isSame = await readChanges(owner, env)
      .then(async ({ git, tree }) => tree === (await resolveRevision(git, `${changeSet.work}^{tree}`)))
      .catch(() => false);
    if (isSame) paths.push(changeSet.path);
  }
  return paths;
}

/**
 * The checkout to merge into. If that was a parent task's worktree and has been removed, the parent's checkout is used.
 * So it is if the worktree is one of `leads` and was kept after its own merge, since work would be stranded there.
 */
export function nearestCheckout(origin: Repository, env: Environment, leads: string[] = []): Repository | undefined {
  const parent = parentRecord(origin, env);
  const isLeftOver = parent?.merged !== undefined && leads.includes(origin.top);
  if (!isLeftOver && existsSync(origin.top) && existsSync(origin.gitDir)) return origin;
  return parent && nearestCheckout(parent.origin, env, leads);
}

/** Joins sentences into a result's `message`, which is left out if there is nothing to say. */
export function optionalMessage(...parts: (string | false | undefined)[]): { message?: string } {
  const message = parts.filter(Boolean).join(' ');
  return message === '' ? {} : { message };
}

/** Commits the merge, or leaves the checkout as it was. */
async function tryMerge(intent: MergeIntent, sides: MergeSides, env: Environment): Promise<MergeTry> {
  const { journal, startedAt } = await beginMerge(intent, env);
  const { staging } = journal.swap;
  const mergeFiles = async (): Promise<MergeTry> => {
    const plan = await planMerge(sides, staging);
    if ('hunks' in plan) return plan;
    const swap = await stageMerge(plan, { staging, worktree: intent.worktree, readAt: startedAt });
    const unwritable = unwritableFiles(swap);
    if (unwritable.length > 0) return { unwritable };
    await commitMerge(journal, swap, env);
    return { journal };
  };
  const tried = await mergeFiles().catch(async (error: unknown) => {
    // git does not always say why it could not write a file.
    const cause = isNearlyFull(staging) ? new Error('No space left on device', { cause: error }) : error;
    const [edited] = undoOrExplain(journal, cause);
    await dropMerge(journal, env);
    // The undo leaves a merged file alone if the user has already edited it. A retry then merges the remaining files.
    throw edited === undefined ? cause : new ConcurrentEditError(edited);
  });
  if (!('journal' in tried)) await dropMerge(journal, env);
  return tried;
}

function isNearlyFull(folder: string): boolean {
  if (!existsSync(folder)) return false;
  const { bavail, bsize } = statfsSync(folder);
  return bavail * bsize < NEARLY_FULL_BYTES;
}

/** Undoes a failed merge. If that fails too, the journal and the saved files are kept for the next errand command. */
function undoOrExplain(journal: MergeJournal, cause: unknown): RawPath[] {
  try {
    return undoMerge(journal);
  } catch (error) {
    throw new HalfMergedError(
      'git_failed',
      `The merge failed (${messageOf(cause)}), and so did undoing it (${messageOf(error)}). Your own files are saved, ` +
        'and the next errand command puts them back.',
    );
  }
}

async function withRetries(tryOnce: () => Promise<MergeTry>): Promise<MergeTry> {
  for (const delay of RETRY_DELAYS_MS) {
    try {
      return await tryOnce();
    } catch (error) {
      if (!(error instanceof ConcurrentEditError)) throw error;
      await sleep(delay);
    }
  }
  return tryOnce();
}

/** Words the error of a merge that has changed nothing, giving its cause in the user's terms. */
export function toMergeError(error: unknown): ErrandError {
  if (error instanceof HalfMergedError) return error;
  const isFull = codeOf(error) === 'ENOSPC' || /No space left|quota exceeded|Out of diskspace/.test(messageOf(error));
  const cause = isFull ? 'the disk is full. Free some space and merge again' : oneLine(messageOf(error), 1000);
  return new ErrandError('git_failed', `Nothing was merged, and the work is still in its worktree: ${cause}.`, {
    cause: error,
  });
}

/** The commit to merge from. A worktree that was kept after a merge contributes only what has changed in it since. */
async function unmergedBase({ git, base }: WorktreeChanges, { merged }: WorktreeRecord): Promise<string> {
  return merged ? applyOnto(git, { base: `${merged}^`, work: merged }, base) : base;
}

/** The files that still have the markers of a conflict: from the task's own rebase or merge, or from `land`. */
export async function unresolvedFiles(
  { markedFiles = [] }: WorktreeRecord,
  { git }: WorktreeChanges,
): Promise<{ files: string[]; hunks: string }> {
  const { top, gitDir, commonDir } = git.repository;
  const entries = gitDir === commonDir ? [] : await git.fields(['ls-files', '-z', '--unmerged']);
  const unresolved = { files: [] as string[], hunks: '' };
  const unmerged = entries.map((entry) => entry.slice(entry.indexOf('\t') + 1));
  for (const file of new Set([...unmerged, ...markedFiles])) {
    const text = await readFile(join(top, file), 'utf8').catch(() => '');
    const isLeftOver = isMovedAside(file) && existsSync(join(top, file));
    if (!isLeftOver && !(unmerged.includes(file) ? hasMarkers(text) : OWN_MARKER.test(text))) continue;
    unresolved.files.push(file);
    unresolved.hunks += `${file}\n${/^<{7,} .{0,4000}?^>{7,} [^\n]*\n/ms.exec(text)?.[0] ?? ''}`;
  }
  return unresolved;
}

function worktreeNote(unmergeable: string[], ignoredFiles: string[]): string | undefined {
  if (unmergeable.length > 0) {
    return `The worktree is kept until it is discarded, because it also holds ${unmergeable.join('; ')}.`;
  }
  if (ignoredFiles.length > 0)
    return `Its ignored build output was removed (${oneLine(ignoredFiles.join(', '), 200)}).`;
  return undefined;
}

function branchChangeNote({ snapshot, origin }: WorktreeRecord, checkout: Repository, branch: string | null) {
  if (snapshot?.branch === undefined || snapshot.branch === branch || checkout.top !== origin.top) return undefined;
  const nameOf = (name: string | null) => (name === null ? 'no branch' : `the branch ${name}`);
  return `The task began on ${nameOf(snapshot.branch)}, and your checkout is now on ${nameOf(branch)}.`;
}

/** Saves a conflict's digests in the worktree's record, and returns advice on how to resolve the conflict. */
async function recordConflict(
  { changeSet, digests }: ChangeSetConflict,
  { git, record, env }: { git: Git; record: WorktreeRecord; env: Environment },
): Promise<Pick<MergeResult, 'message' | 'next' | 'request'>> {
  await writeRecord({ ...record, conflicts: [...new Set([...(record.conflicts ?? []), ...digests])] }, env);
  if (changeSet.path !== record.worktree.path) {
    const earlier = shortId(basename(changeSet.path));
    return {
      message: `The conflict is in the work of ${earlier}, which this task came after.`,
      next: `errand merge ${earlier}`,
    };
  }
  const commit = await commitCheckoutForAgent(git, record, env);
  const how = commit ? `Commit it, run: git merge ${commit.slice(0, 12)}, then resolve the conflicts and commit.` : '';
  return { request: `Your work conflicts with my checkout. ${how}`.trim() };
}

/** Commits the checkout as it is now, since the agent needs the user's side of a conflict, which may be uncommitted. */
async function commitCheckoutForAgent(git: Git, record: WorktreeRecord, env: Environment): Promise<string | undefined> {
  const { worktree, snapshot, filters } = record;
  // If the filters have changed, no snapshot is safe. A new filter may be the task's, which must not run, or the
  // user's, without which plain text would be stored.
  const isAsBefore = JSON.stringify(configuredFilters(git).settings) === JSON.stringify(filters?.settings ?? {});
  if (!isAsBefore) return resolveRevision(git, 'HEAD');
  const now = await snapshotCheckout(git.repository.top, env);
  // With the task's starting point as a parent, git finds the very conflicts that errand found.
  const earlier = await resolveRevision(git, checkoutRef(worktree));
  const parents = [now.head, earlier ?? snapshot?.commit ?? worktree.base].filter((parent) => parent !== undefined);
  const commit = await commitTree(git, now.commit, parents, "The caller's checkout");
  await git.run(['update-ref', checkoutRef(worktree), commit]);
  return commit;
}
