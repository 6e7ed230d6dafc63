import type { AnsweredApproval, Approval } from './approval.ts';
import type { AttachCommand } from './attach.ts';
import type { LogEntry } from './events.ts';
import type { Inbox, InboxQuery } from './inbox.ts';
import type { LandOptions, LandOutcome, LandRequest } from './landing.ts';
import type { BatchOutcome, Status } from './outcome.ts';
import type { AskRequest, DelegateRequest, ResumeRequest, RunRequest } from './requests.ts';
import type { SubagentListing } from './task.ts';
import type { Usage, UsageQuery } from './usage.ts';
import type { TaskDetail, TaskSummary, Workstate, WorktreeResult } from './views.ts';

/**
 * Everything that errand does, for one caller. Every entry point is a view of this. Arguments and results are plain
 * JSON, apart from signals and callbacks, so the same calls work through a task's socket.
 *
 * An id is a task's or a batch's, or a unique prefix. A caller that is a task sees only its own descendants.
 * A refusal rejects with an `ErrandError`; a task's failure is a value.
 */
export interface DelegationApi {
  /** These four resolve once the work is accepted and stored. */
  delegate(request: DelegateRequest, options?: SubmitOptions): Promise<Receipt>;
  run(request: RunRequest, options?: SubmitOptions): Promise<Receipt>;
  ask(request: AskRequest, options?: SubmitOptions): Promise<Receipt>;
  /** Continues the piece of work that the id belongs to, from its latest task. */
  resume(request: ResumeRequest, options?: SubmitOptions): Promise<Receipt>;

  /** A timeout or an abort ends the wait, never the work, and gives the outcomes as they stand. */
  wait(ids: string[], options?: WaitOptions): Promise<BatchOutcome>;
  show(ids: string[]): Promise<BatchOutcome>;
  /** In order of submission, so a parent comes before its children. */
  list(query?: ListQuery): Promise<TaskSummary[]>;
  detail(id: string): Promise<TaskDetail>;
  /** Transcript entries in order. */
  logs(query: LogQuery): Promise<LogEntry[]>;
  /** Ended tasks that this caller started and whose outcomes nobody has fetched. */
  unfetched(): Promise<TaskSummary[]>;
  agents(): Promise<Workstate[]>;
  /** The agents that the caller can delegate to by name. */
  subagents(): Promise<SubagentListing[]>;
  /** The tokens and the cost of the stored tasks, live ones included, each counted once. */
  usage(query?: UsageQuery): Promise<Usage>;
  /** What waits for a person, most urgent first. An agent gets the items of its own work. */
  inbox(query?: InboxQuery): Promise<Inbox>;
  /** Takes the items of these tasks or batches off the inbox, and deletes nothing. */
  dismiss(ids: string[]): Promise<{ task_ids: string[] }>;

  /** The calls that wait for a person in these tasks or batches and their descendants, oldest first. Default: all. */
  approvals(ids?: string[]): Promise<Approval[]>;
  /** Lets that one call run, once. Only a person may answer an approval, and only while it is pending. */
  approve(approvalId: string): Promise<AnsweredApproval>;
  /** Refuses the call. The agent is told `text`. */
  deny(approvalId: string, text?: string): Promise<AnsweredApproval>;

  /** Resolves once the text is stored. The text is then delivered, or comes back as `missed_steer`. */
  steer(id: string, text: string): Promise<{ task_ids: string[] }>;
  /** Resolves once the stop is stored, with the tasks that were live. Their descendants end too. */
  stop(ids: string[] | 'all'): Promise<{ task_ids: string[] }>;

  /** These act on the piece of work that the id belongs to, as it now stands, and then on its subagents' pieces. */
  diff(id: string, options?: DiffOptions): Promise<WorktreeResult[]>;
  merge(id: string, options?: ReviewedOptions): Promise<WorktreeResult[]>;
  discard(id: string, options?: DiscardOptions): Promise<WorktreeResult[]>;
  /** Puts completed work on a branch as commits, and checks the combined result after each piece. */
  land(request: LandRequest, options?: LandOptions): Promise<LandOutcome>;

  /**
   * For a person: the command that opens an ended piece of work's conversation in its agent's own interface. It starts
   * and locks nothing. But it notes the files, to tell later what the person changed, and makes a worktree again that
   * was removed as unchanged. `TaskDetail.attach` says whether it would be refused.
   */
  attachCommand(id: string): Promise<AttachCommand>;

  /** What this caller may start, so that an entry point offers nothing that would be refused. */
  rights(): Promise<{ delegate: boolean; ask: boolean }>;
}

export interface SubmitOptions {
  /** A second submission with this key starts nothing and gets the first one's receipt. */
  key?: string;
  /** Join this caller's identical earlier request while its outcome has not been fetched. */
  join?: boolean;
  /** As in `WaitOptions`, for a caller that will wait next. It covers the time until that wait begins. */
  attended?: boolean;
}

export interface DiffOptions {
  /** Leave the patches out, and give only the files and their line counts. */
  stat?: boolean;
}

export interface ReviewedOptions {
  /** The `digest` of each diff that was reviewed, by its `task_id`. Work that has changed since is left alone. */
  digests?: Record<string, string>;
}

export interface DiscardOptions extends ReviewedOptions {
  /** Also delete the worktrees of the task's subagents. Without this, only those that `digests` names are deleted. */
  subagents?: boolean;
}

export interface Receipt {
  batch_id: string;
  task_ids: string[];
  /** The request repeated an earlier one, so nothing new was started. */
  joined: boolean;
}

export interface WaitOptions {
  until?: 'all' | 'any';
  /** Also return as soon as an approval whose id is not in `seen` is pending in the tasks or their descendants. */
  untilApproval?: { seen: string[] };
  /** Until it exits, this process asks a person on its terminal. So calls wait even if `approval_wait` is not set. */
  attended?: boolean;
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** With no field set: every live task, with the ended ones of the same batches and trees. */
export interface ListQuery {
  /** These tasks or batches, with their descendants. */
  ids?: string[];
  /** Beside the live tasks, this many of the roots that ended last, with their descendants. */
  recent?: number;
  /** Fill in each task's `signs`. */
  signs?: boolean;
  /** The newest `limit` tasks (default 200), ended or not, that match the fields below. */
  all?: boolean;
  limit?: number;
  /** Only tasks submitted before this one. */
  before?: string;
  status?: Status[];
  agent?: string;
  project?: string;
  /** Words, in any order. Each must be in the goal, the name, the answer or the error, or be the start of an id. */
  search?: string;
}

export interface LogQuery {
  /** Default: every task. */
  ids?: string[];
  descendants?: boolean;
  /** Only entries with a higher `seq`. */
  after?: number;
  /** The last `limit` entries instead of the first. */
  tail?: boolean;
  /** Default 1,000. */
  limit?: number;
}
