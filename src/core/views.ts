import type { Access } from './access.ts';
import type { ExitReason, Outcome, Status, Tokens } from './outcome.ts';
import type { Stretch } from './signs.ts';
import type { TaskKind } from './task.ts';

export const PHASES = [
  'queued',
  'starting',
  'thinking',
  'tool',
  'waiting',
  'backoff',
  'compacting',
  'verifying',
  'ending',
  'ended',
] as const;

export type Phase = (typeof PHASES)[number];

/** One line of `errand ps`. Times are epoch milliseconds. */
export interface TaskSummary {
  task_id: string;
  parent_id: string | null;
  batch_id: string;
  task_index: number;
  kind: TaskKind;
  name: string | null;
  status: Status;
  exit_reason: ExitReason | null;
  error: string | null;
  /** On one line, and cut if it is long. */
  goal: string;
  agent: string;
  project: string | null;
  /** Who was asked. */
  address: string | null;
  cwd: string;
  phase: Phase;
  /** The current step, such as `terminal: npm test`, or what a queued task is behind. */
  step: string | null;
  /** The last sign of life, such as `text` or `its transcript grew`. */
  last_sign: string | null;
  /** Time since that sign; `null` unless it is running. */
  quiet_seconds: number | null;
  /** The silence that would end it now. */
  window_seconds: number | null;
  runner_pid: number | null;
  tokens: Tokens | null;
  cost_usd: number | null;
  created_at: number;
  started_at: number | null;
  ended_at: number | null;
  /** When it showed signs of life. This and the next two come only when a listing asks for signs. */
  signs?: Stretch[];
  /** The worker of the cluster that has it. */
  worker?: string;
  /** What it started on that worker. Those tasks are listed only there. */
  remote_descendants?: Outcome['descendants'];
}

export interface TaskDetail extends TaskSummary {
  /** Whole. */
  goal: string;
  context: string | null;
  access: Access;
  can: { steer: boolean; resume: boolean };
  outcome: Outcome;
}

export interface Workstate {
  address: string;
  description: string | null;
  state: 'idle' | 'working' | 'waiting' | 'failed';
  kind: 'ask' | 'delegate' | null;
  task_id: string | null;
  /** Why the last task failed. */
  message: string | null;
  /** Asks that wait for their turn. */
  queued: number;
}

/** What `diff`, `merge` or `discard` did with one task's worktree. */
export interface WorktreeResult {
  task_id: string;
  state: 'changed' | 'unchanged' | 'merged' | 'conflict' | 'discarded' | 'skipped' | 'failed';
  /** The changed files; for a conflict, those that conflict. */
  files: string[];
  diff?: string;
  /** For a merge: the branch that the checkout is on, or `null` if it is on none. */
  branch?: string | null;
  /** For a conflict: each file's conflicting lines, between git's markers. */
  hunks?: string;
  /** For a conflict: the command that deals with it. */
  next?: string;
  /** Why it was skipped, or what else there is to know. */
  message?: string;
}
