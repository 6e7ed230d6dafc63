import type { Access } from './access.ts';
import type { Attachable } from './attach.ts';
import type { Evidence } from './checks/evidence.ts';
import type { Handling } from './inbox.ts';
import type { ExitReason, Outcome, Status, Tokens } from './outcome.ts';
import type { TimeSpan } from './signs.ts';
import type { TaskKind } from './task.ts';

export const PHASES = [
  'queued',
  'starting',
  'thinking',
  'tool',
  'waiting',
  'approval',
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
  /** Set once the task has ended. */
  evidence?: Evidence;
  outdated_evidence?: Outcome['outdated_evidence'];
  /** Set once a task has ended that had more than one try: how many it had. */
  try_count?: number;
  /** Set while the task runs, if its check could not start before the task. The caller may want to stop it. */
  check_warning?: string;
  /** The goal on one line, cut short if it is long. */
  goal: string;
  agent: string;
  project: string | null;
  /** For an ask: the address of the agent that was asked. */
  address: string | null;
  cwd: string;
  phase: Phase;
  /** The current step, such as `terminal: npm test`, or what a queued task is behind. */
  step: string | null;
  /** The last sign of life, such as `text` or `its transcript grew`. */
  last_sign: string | null;
  /** The time since the last sign of life. `null` unless the task is running. */
  quiet_seconds: number | null;
  /** How long a silence would end the task in its current phase. */
  window_seconds: number | null;
  runner_pid: number | null;
  tokens: Tokens | null;
  cost_usd: number | null;
  created_at: number;
  started_at: number | null;
  ended_at: number | null;
  /** The worker of the cluster that runs or ran the task. */
  worker?: string;
  /** When the task showed signs of life. This field and the next two are set only if the query has `signs`. */
  signs?: TimeSpan[];
  /** The tasks that it started on its worker. They are listed only there. */
  remote_descendants?: Outcome['descendants'];
  /** Once the task has been resumed: how its piece of work stands. */
  latest?: Outcome['latest'];
}

export interface TaskDetail extends TaskSummary {
  /** The whole goal. */
  goal: string;
  context: string | null;
  access: Access;
  can: { steer: boolean; resume: boolean };
  outcome: Outcome;
  /** All tasks of its piece of work, oldest first. */
  piece: TaskSummary[];
  /** What was last done with the piece of work, if anything has been since its latest task ended. */
  handling?: Handling;
  /** Whether a person can take over the piece's conversation, or has. */
  attach: Attachable;
  /** Steers that are stored and that the agent has not yet taken. */
  pending_steers: string[];
  /** The limits that the task ran under, which a resume keeps unless it raises them. */
  limits: { ceiling_seconds: number; max_iterations: number; max_tokens: number | null; max_cost_usd: number | null };
}

/** How a named agent stands: one line of `errand agents`. */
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

export type WorktreeAction = 'diff' | 'merge' | 'discard';

export type FileStat = {
  path: string;
  change: 'added' | 'changed' | 'renamed' | 'deleted';
  /** The path before a rename. */
  from?: string;
  /** Both are `null` for a binary file. */
  added: number | null;
  deleted: number | null;
};

/** What `diff`, `merge` or `discard` did with the worktree of one piece of work. */
export interface WorktreeResult {
  /** The piece's latest task, whichever of its ids was given. */
  task_id: string;
  /** For the work of a subagent that was reached through its lead: the latest task of the piece that started it. */
  lead_id?: string;
  state: 'changed' | 'unchanged' | 'merged' | 'conflict' | 'discarded' | 'skipped' | 'failed';
  /** The changed files; for a conflict, those that conflict. */
  files: string[];
  diff?: string;
  /** For a diff: each changed file, with its line counts. */
  stat?: FileStat[];
  /** For a diff: the unmerged changes of the tasks that this one came after, which a merge brings too. */
  inherited?: { task_id: string; stat: FileStat[]; diff?: string }[];
  /** For a diff: names exactly these changes. A merge, discard or landing that is given it takes no others. */
  digest?: string;
  /** The work was left alone, because it has changed since the diff whose digest was given. */
  stale?: boolean;
  /** For a merge: the branch that the checkout is on, or `null` if it is on none. */
  branch?: string | null;
  /** For a conflict: each file's conflicting lines, between git's markers. */
  hunks?: string;
  /** For a conflict: the command that deals with it. */
  next?: string;
  /** Why the worktree was skipped, or what else there is to know. */
  message?: string;
}

/** The result for work that a merge or discard leaves alone, because it is not what was reviewed. */
export const STALE: Omit<WorktreeResult, 'task_id'> = {
  state: 'skipped',
  files: [],
  stale: true,
  message: 'It is not the work that was reviewed. Read its diff again.',
};
