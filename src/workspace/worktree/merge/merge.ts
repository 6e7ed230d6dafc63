import { existsSync, statfsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, ErrandError, messageOf } from '../../../core/errors.ts';
import type { Environment } from '../../../core/settings.ts';
import { oneLine, shortId } from '../../../core/text.ts';
import { decoded, type RawPath } from '../../git/capture.ts';
import { configuredFilters } from '../../git/filters.ts';
import { type Git, openGit } from '../../git/open.ts';
import type { Repository } from '../../git/repository.ts';
import { commitTree, currentBranch, resolveRevision } from '../../git/trees.ts';
import { listIgnored } from '../ignored.ts';
import { stillWanted } from '../inherit.ts';
import { findLeftovers } from '../leftovers.ts';
import { checkoutRef, outerRecord, type Step, type WorktreeRecord, writeRecord } from '../records.ts';
import type { Result } from '../results.ts';
import { snapshotCheckout } from '../snapshot.ts';
import { carryOver } from '../starting-point.ts';
import { readWork, stepOf, type Work } from '../work.ts';
import { type Conflict, hasMarkers } from './conflicts.ts';
import type { Journal } from './journal.ts';
import { planMerge } from './plan.ts';
import { stageMerge, unwritableFiles } from './stage.ts';
import { ChangedMeanwhile } from './swap.ts';
import { beginMerge, commitMerge, dropMerge, finishMerge, type Intent, undoMerge } from './transaction.ts';

/** The result of a merge. After a conflict, `request` is what to tell the task's agent so that it resolves it. */
export type MergeResult = Result & { request?: string };

type Attempt = { journal: Journal } | (Conflict & { step: Step }) | { unwritable: string[] };

/** The one failure after which the checkout holds a part of a merge. */
class HalfMerged extends ErrandError {}

/** How long to wait before each further try, when the user is saving the very files that are merged. */
const RETRY_DELAYS_MS = [50, 300, 1100];
const NEARLY_FULL_BYTES = 1 << 20;

/** A worktree made from another task's goes where that one came from, once that one has been removed. */
export function nearestCheckout(origin: Repository, env: Environment): Repository | undefined {
  if (existsSync(origin.top) && existsSync(origin.gitDir)) return origin;
  const outer = outerRecord(origin, env);
  return outer && nearestCheckout(outer.origin, env);
}

/**
 * Applies the work, and whatever it inherited that has not been merged yet, to the checkout's files. `written` are the
 * files that the task is known to have modified, which are never taken for build output. The caller holds the lock.
 */
export async function mergeInto(
  checkout: Repository,
  record: WorktreeRecord,
  written: string[],
  env: Environment,
): Promise<MergeResult> {
  const { path, folder } = record.worktree;
  const authored = written.map((file) => relative(path, join(folder, file)));
  const [git, work] = await Promise.all([openGit(checkout, env, { filters: record.filters }), readWork(record, env)]);
  const [branch, own, leftovers, output, unresolved] = await Promise.all([
    currentBranch(git),
    stepOf(record, work),
    findLeftovers(record, work, env, authored),
    listIgnored(work.git, record),
    unresolvedFiles(work),
  ]);
  if (unresolved.files.length > 0) {
    const message = 'The task began a rebase or a merge in its worktree, and left conflicts in it.';
    const request = 'Resolve the conflicts in your worktree, and finish the rebase or merge that you began.';
    return { state: 'conflict', ...unresolved, branch, message, request };
  }

  const inherited = stillWanted(record.inherited, record.origin, env);
  const steps = [...inherited.map(({ step }) => step), { ...own, base: await notYetMerged(work, record) }];
  const marked = [...inherited.flatMap(({ step, owner }) => (owner ? step : [])), own];
  const intent = { checkout, branch, worktree: path, written, steps: marked, keepsWorktree: leftovers.length > 0 };
  const sides = { checkout: git, worktree: work.git, steps, reported: record.conflicts ?? [] };
  const attempt = await withRetries(() => attemptMerge(intent, sides, env));

  const elsewhere = otherBranch(record, checkout, branch);
  if ('unwritable' in attempt) {
    return { state: 'conflict', files: attempt.unwritable, branch, message: 'You may not write in their folders.' };
  }
  if ('hunks' in attempt) {
    const advice = await adviseOn(attempt, { git, record, env });
    const { files, hunks } = attempt;
    return { state: 'conflict', files, hunks, branch, ...advice, ...sentences(elsewhere, advice.message) };
  }
  const files = attempt.journal.swap.changes.map((change) => decoded(change.path)).sort();
  const untidy = await finishMerge(attempt.journal, env).catch(
    (error) => `The next errand command will remove its worktree, which failed now: ${messageOf(error)}`,
  );
  const note =
    leftovers.length > 0
      ? `The worktree is kept until it is discarded, because it also holds ${leftovers.join('; ')}.`
      : output.length > 0 && `Its ignored build output was removed (${oneLine(output.join(', '), 200)}).`;
  const state = files.length === 0 && leftovers.length > 0 ? 'unchanged' : 'merged';
  return { state, files, branch, ...sentences(elsewhere, untidy || note) };
}

/** The result's `message`, if there is anything to say. */
export function sentences(...parts: (string | false | undefined)[]): { message?: string } {
  const message = parts.filter(Boolean).join(' ');
  return message === '' ? {} : { message };
}

/** Commits the merge, or leaves the checkout as it was. */
async function attemptMerge(
  intent: Intent,
  sides: Parameters<typeof planMerge>[0],
  env: Environment,
): Promise<Attempt> {
  const { journal, startedAt } = await beginMerge(intent, env);
  const { staging } = journal.swap;
  const mergeFiles = async (): Promise<Attempt> => {
    const plan = await planMerge(sides, staging);
    if ('hunks' in plan) return plan;
    const swap = await stageMerge(plan, { staging, worktree: intent.worktree, readAt: startedAt });
    const unwritable = unwritableFiles(swap);
    if (unwritable.length > 0) return { unwritable };
    await commitMerge(journal, swap, env);
    return { journal };
  };
  const attempt = await mergeFiles().catch(async (error: unknown) => {
    // git does not always say why it could not write a file.
    const cause = isNearlyFull(staging) ? new Error('No space left on device', { cause: error }) : error;
    const [edited] = undoOrExplain(journal, cause);
    await dropMerge(journal, env);
    // A merged file that was edited at once is not taken back. Another try then brings the rest.
    throw edited === undefined ? cause : new ChangedMeanwhile(edited);
  });
  if (!('journal' in attempt)) await dropMerge(journal, env);
  return attempt;
}

function isNearlyFull(folder: string): boolean {
  if (!existsSync(folder)) return false;
  const { bavail, bsize } = statfsSync(folder);
  return bavail * bsize < NEARLY_FULL_BYTES;
}

/** If the undoing fails too, the journal and the saved files stay for the next command. */
function undoOrExplain(journal: Journal, cause: unknown): RawPath[] {
  try {
    return undoMerge(journal);
  } catch (error) {
    throw new HalfMerged(
      'git_failed',
      `The merge failed (${messageOf(cause)}), and so did undoing it (${messageOf(error)}). Your own files are saved, ` +
        'and the next errand command puts them back.',
    );
  }
}

async function withRetries(attempt: () => Promise<Attempt>): Promise<Attempt> {
  for (const delay of RETRY_DELAYS_MS) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof ChangedMeanwhile)) throw error;
      await sleep(delay);
    }
  }
  return attempt();
}

/** The error of a merge that has changed nothing, with its cause in the user's terms. */
export function notMerged(error: unknown): ErrandError {
  if (error instanceof HalfMerged) return error;
  const isFull = codeOf(error) === 'ENOSPC' || /No space left|quota exceeded|Out of diskspace/.test(messageOf(error));
  const cause = isFull ? 'the disk is full. Free some space and merge again' : oneLine(messageOf(error), 1000);
  return new ErrandError('git_failed', `Nothing was merged, and the work is still in its worktree: ${cause}.`, {
    cause: error,
  });
}

/** What to merge from. A worktree that was kept after a merge brings only what it has gained since. */
async function notYetMerged({ git, base }: Work, { merged }: WorktreeRecord): Promise<string> {
  return merged ? carryOver(git, { base: `${merged}^`, work: merged }, base) : base;
}

/** The files that a rebase or merge of the task's own has left with conflict markers. */
async function unresolvedFiles({ git }: Work): Promise<{ files: string[]; hunks: string }> {
  const { top, gitDir, commonDir } = git.repository;
  const entries = gitDir === commonDir ? [] : await git.fields(['ls-files', '-z', '--unmerged']);
  const unresolved = { files: [] as string[], hunks: '' };
  for (const file of new Set(entries.map((entry) => entry.slice(entry.indexOf('\t') + 1)))) {
    const text = await readFile(join(top, file), 'utf8').catch(() => '');
    if (!hasMarkers(text)) continue;
    unresolved.files.push(file);
    unresolved.hunks += `${file}\n${/^<{7,} .{0,4000}?^>{7,} [^\n]*\n/ms.exec(text)?.[0] ?? ''}`;
  }
  return unresolved;
}

function otherBranch({ snapshot, origin }: WorktreeRecord, checkout: Repository, branch: string | null) {
  if (snapshot?.branch === undefined || snapshot.branch === branch || checkout.top !== origin.top) return undefined;
  const nameOf = (name: string | null) => (name === null ? 'no branch' : `the branch ${name}`);
  return `The task began on ${nameOf(snapshot.branch)}, and your checkout is now on ${nameOf(branch)}.`;
}

/** Remembers a conflict, and says how to get past it. */
async function adviseOn(
  { step, digests }: Conflict & { step: Step },
  { git, record, env }: { git: Git; record: WorktreeRecord; env: Environment },
): Promise<Pick<MergeResult, 'message' | 'next' | 'request'>> {
  await writeRecord({ ...record, conflicts: [...new Set([...(record.conflicts ?? []), ...digests])] }, env);
  if (step.path !== record.worktree.path) {
    const earlier = shortId(basename(step.path));
    return {
      message: `The conflict is in the work of ${earlier}, which this task came after.`,
      next: `errand merge ${earlier}`,
    };
  }
  const commit = await shareCheckout(git, record, env);
  const how = commit ? `Commit it, run: git merge ${commit.slice(0, 12)}, then resolve the conflicts and commit.` : '';
  return { request: `Your work conflicts with my checkout. ${how}`.trim() };
}

/** A commit of the checkout as it is now. The user's side of a conflict may be uncommitted, and the agent needs it. */
async function shareCheckout(git: Git, record: WorktreeRecord, env: Environment): Promise<string | undefined> {
  const { worktree, snapshot, filters } = record;
  // A new filter may be the task's, which must not run, or the user's, without which plain text would be stored.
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
