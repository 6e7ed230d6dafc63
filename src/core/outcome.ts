import type { CheckResult, Evidence, OutdatedEvidence } from './checks/evidence.ts';
import type { Json } from './json.ts';

/** Every way in which a task can end, with the status that it then has. */
export const STATUS_OF_REASON = {
  completed: 'completed',
  needs_input: 'blocked',
  gave_up: 'blocked',
  inactivity: 'timeout',
  ceiling_active: 'timeout',
  stopped: 'interrupted',
  runner_lost: 'interrupted',
  no_answer: 'failed',
  provider_error: 'failed',
  launch_error: 'failed',
  agent_died: 'failed',
  max_iterations: 'failed',
  looping: 'failed',
  budget: 'failed',
  verify_failed: 'failed',
  schema_failed: 'failed',
  dependency_failed: 'failed',
} as const;

export const STATUSES = ['queued', 'running', 'completed', 'blocked', 'timeout', 'interrupted', 'failed'] as const;

export type ExitReason = keyof typeof STATUS_OF_REASON;
export type Status = (typeof STATUSES)[number];

export function isLive(status: Status): boolean {
  return status === 'queued' || status === 'running';
}

/** Why a task ended. */
export interface Ending {
  reason: ExitReason;
  error: string | null;
}

/** The items under the headings of an agent's answer. */
export interface Report {
  did: string[];
  found: string[];
  issues: string[];
}

export interface Tokens {
  input: number;
  output: number;
}

/** What a task or one of its tries has used. */
export type Figures = Pick<Outcome, 'api_calls' | 'tool_calls' | 'tokens' | 'cost_usd'>;

/** How one of a task's `tries` ended. */
export interface Try extends Figures {
  status: Status;
  exit_reason: ExitReason;
  evidence: Evidence;
  error: string | null;
  agent: string;
  model: string | null;
}

/** One task's result, or how it stands. A figure that is not known is `null`, never 0. */
export interface Outcome {
  task_index: number;
  task_id: string;
  name?: string;
  status: Status;
  exit_reason: ExitReason | null;
  error: string | null;
  /** What the outcome rests on. Every task that has ended has it. */
  evidence?: Evidence;
  /** Set if a person took the task over, and files have changed since its check. That check then counts for nothing. */
  outdated_evidence?: OutdatedEvidence;
  /** The id of the task that this one resumed. */
  continues?: string;
  /** Once this task has been resumed: how the newest task of its piece of work stands. Only `next` follows that task too. */
  latest?: { task_id: string; status: Status; exit_reason: ExitReason | null };
  /** The final answer, whole; the last text so far if the task did not complete. */
  summary: string;
  report: Report;
  /** The files that errand saw the task change, relative to the task's folder. */
  files_modified: string[];
  /** Files that changed while both this task's tools and another task's were running. */
  files_maybe_modified?: string[];
  warnings: string[];
  denied: string[];
  agent: string;
  /** The worker of the cluster that ran the task. */
  worker?: string;
  model: string | null;
  api_calls: number | null;
  tool_calls: number | null;
  tokens: Tokens | null;
  cost_usd: number | null;
  duration_seconds: number | null;
  /** While the task is live: what it is doing, or what it is queued behind. */
  activity?: string;
  descendants?: {
    counts: Partial<Record<Status, number>>;
    /** How many of those that have ended rest on each kind of evidence. */
    evidence?: Partial<Record<Evidence, number>>;
    tokens: Tokens | null;
    cost_usd: number | null;
  };
  /** The value that matched `output_schema`. */
  output?: Json;
  verify?: CheckResult;
  verify_hidden?: CheckResult;
  /**
   * For a task with `tries`: those that have ended, in order. The task's calls, tokens and cost cover them all. Once the
   * task has ended, its agent, answer, files, checks and worktree are those of the last.
   */
  tries?: Try[];
  worktree?: { path: string; branch: string };
  /** Steers that the agent never saw, one paragraph each. */
  missed_steer?: string;
  /** For work that waits for somebody, as a question or an unmerged worktree does: the command that deals with it. */
  next?: string;
}

export interface BatchOutcome {
  /** `null` when the results come from several batches. */
  batch_id: string | null;
  total_duration_seconds: number;
  /** In input order. */
  results: Outcome[];
}

/** The error, without the output that it quotes if a check failed. For views that show the check's output apart. */
export function causeOf({ exit_reason, error }: Pick<Outcome, 'exit_reason' | 'error'>): string | undefined {
  return exit_reason === 'verify_failed' ? error?.replace(/:\n.*/s, '') : (error ?? undefined);
}

/** Whether the provider refused the agent's first request, as it does a wrong key. */
export function wasRefused({ exit_reason, tokens, tool_calls }: Figures & Pick<Outcome, 'exit_reason'>): boolean {
  return exit_reason === 'provider_error' && !tokens && !tool_calls;
}
