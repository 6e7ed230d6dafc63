import type { LandResult } from '../../core/landing.ts';
import type { Settings } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { decodeRaw } from '../git/capture.ts';
import type { Git } from '../git/open.ts';
import { changedFiles } from '../git/trees.ts';
import { withRepositoryLock } from '../worktree/actions.ts';
import { isPresent, readChanges } from '../worktree/changes.ts';
import { digestOf } from '../worktree/digest.ts';
import { unresolvedFiles } from '../worktree/merge/merge.ts';
import {
  allRecords,
  type Landing,
  requireRecord,
  subfolderOf,
  type WorktreeRecord,
  writeRecord,
} from '../worktree/records.ts';
import type { LandingBranch } from './branch.ts';
import { distinctChecks, type LandingCheck, runCheck, runSetup } from './checks.ts';
import { type Combination, combine } from './combine.ts';
import { type Committer, type PlannedCommit, planCommits } from './commits.ts';
import { type LandingContext, LandingWorktree } from './landing-worktree.ts';
import { commitsSince, isAmong, lastLandingIn } from './landings.ts';
import { leftBehindNote, otherBranchNote, uncommittedFilesNote } from './notes.ts';
import { withoutUncommittedEdits } from './uncommitted.ts';
import { keepCommits, readWork, type UnlandedWork } from './work.ts';

/** One piece of work that is to land. */
export interface Candidate {
  taskId: string;
  record: WorktreeRecord;
  /** The settings under which its commits are made. */
  settings: Settings;
  /** Its own check, and those of the subagents whose work it has merged. */
  checks: LandingCheck[];
  /** The files that it is known to have modified, from the top of its worktree. */
  authored: string[];
  /** The digest of the diff that was reviewed. */
  digest: string | undefined;
  /** The message for what it has not committed itself. `landedTask` is the last of its tasks that the branch has. */
  message(landedTask: string | undefined): string;
  report(step: string): void;
}

/** What the piece's agent could mend. */
export type Obstacle =
  | { kind: 'conflict' }
  /** Its worktree still has markers from an earlier conflict. */
  | { kind: 'markers' }
  | { kind: 'hook' }
  | { kind: 'check'; check: LandingCheck };

export type Attempt = Omit<LandResult, 'task_id' | 'title' | 'next'> & { obstacle?: Obstacle };

interface QueueOptions extends LandingContext {
  checkout: Git;
  branch: LandingBranch;
  /** Undefined for a dry run. */
  committer: Committer | undefined;
  /** Whether git's hooks have only the rights of a piece's settings. */
  confinesHooks: boolean;
  /** The checks for the combined result, given a piece and the checks of the pieces that the branch has. */
  checksFor(candidate: Candidate, earlier: LandingCheck[]): LandingCheck[];
}

const ALREADY_LANDED = 'It is already on the branch.';

/** Lands pieces of work on one branch, one after another. The branch moves only to commits that have passed. */
export class MergeQueue {
  readonly #options: QueueOptions;
  readonly #earlierChecks: LandingCheck[] = [];
  #worktree: LandingWorktree | undefined;

  constructor(options: QueueOptions) {
    this.#options = options;
  }

  /** Takes on the checks of the pieces that are on the branch and not yet in the user's `HEAD`. */
  async recall(checksOf: (landing: Landing) => LandingCheck[]): Promise<void> {
    const { checkout, branch, env } = this.#options;
    const commits = await commitsSince(checkout, 'HEAD', branch.tip);
    if (commits.length === 0) return;
    for (const record of allRecords(env).filter(({ origin }) => origin.commonDir === checkout.repository.commonDir)) {
      const landing = record.landings?.findLast((each) => isAmong(commits, each));
      if (landing) this.#earlierChecks.push(...checksOf(landing));
    }
  }

  async land(candidate: Candidate): Promise<Attempt> {
    const attempt = await this.#landWorktree(candidate);
    if (isOnBranch(attempt)) this.#earlierChecks.push(...candidate.checks);
    return attempt;
  }

  async close(): Promise<void> {
    await this.#worktree?.remove();
  }

  async #landWorktree(candidate: Candidate): Promise<Attempt> {
    const { env, branch, checkout } = this.#options;
    const { record } = candidate;
    candidate.report('merging');
    if (!isPresent(record) && record.merged) {
      const all = { base: `${record.merged}^`, work: record.merged };
      const commits = record.mergedCommits ?? [];
      const git = checkout.with({ filters: record.filters });
      if (await lastLandingIn(git, record, branch.tip)) return plainResult('unchanged', ALREADY_LANDED);
      return this.#landWork(candidate, { git, all, changes: all, commits, allCommits: commits, earlier: undefined });
    }

    const files = await readChanges(record, env);
    if (candidate.digest !== undefined && candidate.digest !== (await digestOf(record, files, env))) {
      return plainResult('failed', 'Its work has changed since the diff that you saw. Review it again.');
    }
    const unresolved = await unresolvedFiles(record, files);
    if (unresolved.files.length > 0) {
      const message = 'Its worktree still has the markers of a conflict.';
      return { ...plainResult('conflict', message), ...unresolved, obstacle: { kind: 'markers' } };
    }
    const work = await readWork(record, files, branch.tip);
    // The notes only read, so they are worked out while the piece lands. They must not reject, since the branch may move.
    const [attempt, otherBranch, leftBehind] = await Promise.all([
      this.#landWork(candidate, work),
      otherBranchNote(record, checkout, branch.tip),
      leftBehindNote(record, files, env, candidate.authored),
    ]);
    const notes = [attempt.state !== 'unchanged' && otherBranch, isOnBranch(attempt) && leftBehind];
    return { ...attempt, message: [attempt.message, ...notes].filter(Boolean).join(' ') };
  }

  async #landWork(candidate: Candidate, work: UnlandedWork): Promise<Attempt> {
    const { tip } = this.#options.branch;
    const { git, changes, earlier } = work;
    const [{ tree, conflicts, hunks }, tipTree] = await Promise.all([
      combine(git, tip, changes),
      git.text(['rev-parse', `${tip}^{tree}`]),
    ]);
    if (conflicts.length > 0) return this.#conflict(candidate, work, { conflicts, hunks });
    if (tree === tipTree) {
      const hasChanges = earlier || (await changedFiles(git, changes.base, changes.work)).length > 0;
      return plainResult('unchanged', hasChanges ? ALREADY_LANDED : 'It changed nothing.');
    }

    const planned = await planCommits(work, { tip, tipTree, tree, message: candidate.message(earlier?.taskId) });
    const worktree = await this.#worktreeFor(candidate);
    const attempt = await this.#commitAndCheck(worktree, candidate, planned);
    if (attempt.state !== 'landed') {
      await worktree.removeBuildOutput();
      return { ...attempt, files: await changedFiles(git, tip, tree) };
    }
    const newTip = attempt.commits.at(-1) ?? tip;
    await this.#advance(candidate, work, newTip);
    const commits = this.#options.committer ? attempt.commits : [];
    return { ...attempt, commits, files: await changedFiles(git, tip, newTip) };
  }

  async #conflict(
    { record }: Candidate,
    { git, changes }: UnlandedWork,
    { conflicts, hunks }: Omit<Combination, 'tree'>,
  ): Promise<Attempt> {
    const { branch, env } = this.#options;
    const namesOf = (paths: string[]) => oneLine(paths.map(decodeRaw).join(', '), 400);
    const conflict = { state: 'conflict' as const, commits: [], files: conflicts.map(decodeRaw), hunks };
    const { inseparable } = await withoutUncommittedEdits(git, record, { tip: branch.tip, changes, env });
    if (inseparable.length > 0) {
      const advice = 'Commit those and land on a new branch, or merge it into your checkout.';
      return { ...conflict, message: `It builds on your uncommitted edits to ${namesOf(inseparable)}. ${advice}` };
    }
    return {
      ...conflict,
      message: `It conflicts with the branch in ${namesOf(conflicts)}.`,
      obstacle: { kind: 'conflict' },
    };
  }

  async #commitAndCheck(worktree: LandingWorktree, candidate: Candidate, planned: PlannedCommit[]): Promise<Attempt> {
    const { branch, committer, confinesHooks } = this.#options;
    candidate.report('committing');
    const made = committer
      ? await committer.commit(worktree, planned, {
          tip: branch.tip,
          settings: candidate.settings,
          isConfined: confinesHooks,
        })
      : { commits: planned.map(({ draft }) => draft) };
    if ('commits' in made) return this.#check(worktree, candidate, made.commits);
    return {
      ...plainResult('failed', 'git or one of your hooks refused its commit.'),
      output: made.refusal,
      obstacle: { kind: 'hook' },
    };
  }

  async #check(worktree: LandingWorktree, candidate: Candidate, commits: string[]): Promise<Attempt> {
    const { branch, checksFor, env } = this.#options;
    const checks = distinctChecks(checksFor(candidate, this.#earlierChecks));
    for (const check of checks) {
      candidate.report(`checking: ${oneLine(check.command, 200)}`);
      const failure = await runCheck(worktree, check, { commit: commits.at(-1) ?? branch.tip, env });
      if (!failure) continue;
      const context = {
        said: `${check.command}\n${failure.output}`,
        isAlone: !branch.exists && branch.tip === branch.start,
      };
      const notes = [...failure.notes, ...(await uncommittedFilesNote(candidate.record, worktree.git, context))];
      const message = `With it on the branch, \`${check.command}\` ${['fails', ...notes].join('; ')}.`;
      return { ...plainResult('check_failed', message), output: failure.output, obstacle: { kind: 'check', check } };
    }
    const commands = [...new Set(checks.map(({ command }) => `\`${command}\``))].join(', ');
    const message = checks.length > 0 ? `Passed on the branch: ${oneLine(commands, 400)}.` : 'No check ran.';
    return { ...plainResult('landed', message), commits };
  }

  /** The landing is recorded first. It counts only once the branch contains it, so a kill in between loses nothing. */
  async #advance({ record, taskId }: Candidate, work: UnlandedWork, tip: string): Promise<void> {
    const { branch, committer, env, signal } = this.#options;
    signal.throwIfAborted();
    if (committer) {
      const workersCommits = [...(work.earlier?.workersCommits ?? []), ...work.commits.map((commit) => commit.work)];
      const identities = (await commitsSince(work.git, branch.tip, tip)).map(({ identity }) => identity);
      const landing: Landing = { ...work.all, taskId, start: branch.start, identities, workersCommits };
      await withRepositoryLock(record, async () => {
        const current = requireRecord(record.worktree, env);
        if (isPresent(current)) await keepCommits(work.git, current, [work.all]);
        await writeRecord({ ...current, landings: [...(current.landings ?? []), landing] }, env);
      });
    }
    await branch.moveTo(tip);
  }

  async #worktreeFor(candidate: Candidate): Promise<LandingWorktree> {
    const { checkout, branch, env } = this.#options;
    const { record, settings } = candidate;
    const place = { subfolder: subfolderOf(record), settings };
    const isNew = this.#worktree === undefined;
    if (isNew) candidate.report('making a worktree');
    const snapshot = { origin: checkout.repository.top, commit: branch.tip, head: branch.tip, filters: record.filters };
    this.#worktree ??= await LandingWorktree.create(this.#options, snapshot, place);
    await this.#worktree.supply(settings, candidate.checks.at(-1)?.command);
    // The hooks may need what the set-up installs. It runs again before each check, which reports a failure.
    if (isNew) await runSetup(this.#worktree, place, env);
    return this.#worktree;
  }
}

export function plainResult(state: LandResult['state'], message: string): Attempt {
  return { state, commits: [], files: [], message };
}

function isOnBranch({ state }: Attempt): boolean {
  return state === 'landed' || state === 'unchanged';
}
