// A task that a worker of the cluster runs: what its driver is given, what comes back, and how that enters the record.
import type { LogEntry } from '../events.ts';
import type { Json } from '../json.ts';
import type { Ending, Outcome, Tokens } from '../outcome.ts';
import { type TaskRecord, withNotes } from '../record.ts';
import type { Environment } from '../settings.ts';
import type { TaskSpec } from '../task.ts';
import type { Phase, TaskSummary } from '../views.ts';
import type { Worktree } from '../worktree.ts';
import type { Destination, RemoteRecord } from './types.ts';

/** What the remote driver is given. The worker's errand does the whole task: its turns, its checks and its watchdog. */
export interface RemoteTaskContext {
  /** The task's id in the cluster. */
  id: string;
  spec: TaskSpec;
  destination: Destination;
  env: Environment;
  home: string;
  /** The reports of the tasks that this task comes after. */
  dependencies: { name: string; text: string }[];
  /** The `Placement` of this conversation's last task, so that the same worker continues the conversation. */
  session: Json | undefined;
  /** Set when a crash cut the last attempt short, with what that attempt had stored. */
  recovered: { earlier: RemoteRecord | undefined } | undefined;
  /** Aborted when the task is ended from outside. The driver then stops the remote task, and ends in bounded time. */
  signal: AbortSignal;
  /** Called once the cluster has the task. */
  onAccepted(): Promise<void>;
  /** Called with the reason when no progress can come, such as a wait for a free worker. */
  onWaiting(phase: Phase, step: string): void;
  /** Resolves with the `seq` of the last entry of the worker's transcript that is safely stored here. */
  onProgress(progress: RemoteProgress): Promise<number>;
  warn(text: string): void;
}

export interface RemoteTask {
  /** Never rejects. */
  ended: Promise<RemoteTaskEnd>;
  /** Sends a steer to the worker, once for each `id`. The transcript shows whether the agent got it. */
  steer(text: string, id: number): void;
}

/** Which worker has a task, and the id that the task has on that worker. */
export type Placement = { worker: string; task: string };

/** A worker's report on a running task. It crosses the cluster, so its keys never change. */
export interface RemoteProgress {
  seat: Placement;
  /** These may repeat entries of an earlier report. */
  entries: LogEntry[];
  standing?: Pick<TaskSummary, 'phase' | 'step' | 'last_sign' | 'quiet_seconds' | 'window_seconds'>;
  /** Totals since the task began on this worker. */
  spent: Pick<Outcome, 'tokens' | 'cost_usd' | 'descendants'>;
}

/** A worktree's changes, on their way to another machine. */
export interface WorktreePatch {
  /** A binary patch, with one character for each byte. */
  patch: string;
  /** The commit that the patch applies to. */
  base: string;
  /** The first commits of the repository's history, by which another clone of it is recognised. */
  roots: string[];
}

export type RemoteTaskEnd =
  /** The worker's own outcome. By now the whole transcript has been reported. */
  | { type: 'outcome'; outcome: Outcome; shipment?: WorktreePatch }
  /** No outcome will come from a worker. */
  | { type: 'ending'; ending: Ending };

/** Something learned about a remote task that belongs in its record on the caller's machine. */
export type RemoteUpdate =
  | { type: 'accepted' }
  /** A worker has begun the task: the first worker, or another after the first was lost. */
  | { type: 'placed'; placement: Placement }
  | { type: 'transcribed'; cursor: number }
  | { type: 'spent'; spent: RemoteProgress['spent'] }
  | { type: 'outcome'; outcome: Outcome }
  | { type: 'patch_applied'; worktree: Worktree }
  /** The patch fits no checkout on this machine, so it was written to a file. */
  | { type: 'patch_saved'; patchFile: string };

/** The fields of the record that an update changes. */
export function withRemoteUpdate(record: Readonly<TaskRecord>, update: RemoteUpdate): Partial<TaskRecord> {
  const remote = record.relay ?? { cursor: 0 };
  switch (update.type) {
    case 'accepted':
      return { relay: remote };
    case 'placed':
      return { heard: true, relay: { ...update.placement, cursor: 0 } };
    case 'transcribed':
      return { relay: { ...remote, cursor: update.cursor } };
    case 'spent':
      return withSpending(record, remote, update.spent);
    case 'outcome':
      return withOutcome(record, update.outcome);
    case 'patch_applied':
      return { worktree: update.worktree };
    case 'patch_saved':
      return { worktree: undefined, relay: { ...remote, patchFile: update.patchFile } };
  }
}

/** A worker reports totals, and what a lost worker spent stays counted, so only the increase is added. */
function withSpending(record: Readonly<TaskRecord>, remote: RemoteRecord, spent: RemoteProgress['spent']) {
  const { tokens, cost_usd, descendants } = spent;
  const added = spendingBetween(remote.counted, spent);
  const { input = 0, output = 0 } = record.tokens ?? {};
  return {
    tokens: tokens ? { input: input + added.input, output: output + added.output } : record.tokens,
    costUsd: cost_usd === null ? record.costUsd : (record.costUsd ?? 0) + added.costUsd,
    relay: { ...remote, counted: { tokens, cost_usd }, descendants },
  };
}

export function spendingBetween(
  before: RemoteRecord['counted'],
  now: RemoteRecord['counted'],
): Tokens & { costUsd: number } {
  const added = (key: keyof Tokens) => (now?.tokens?.[key] ?? 0) - (before?.tokens?.[key] ?? 0);
  return { input: added('input'), output: added('output'), costUsd: (now?.cost_usd ?? 0) - (before?.cost_usd ?? 0) };
}

/** The worker's errand has measured and checked its outcome, so nothing is judged again here. */
function withOutcome(record: Readonly<TaskRecord>, outcome: Outcome): Partial<TaskRecord> {
  return {
    text: outcome.summary,
    model: outcome.model,
    apiCalls: outcome.api_calls,
    toolCalls: outcome.tool_calls,
    filesModified: outcome.files_modified,
    filesMaybeModified: outcome.files_maybe_modified ?? [],
    output: outcome.output,
    verify: outcome.verify,
    hidden: outcome.verify_hidden,
    evidence: outcome.evidence,
    relay: { cursor: 0, ...record.relay, tries: outcome.tries },
    warnings: withNotes(record.warnings, outcome.warnings),
    denied: withNotes(record.denied, outcome.denied),
  };
}
