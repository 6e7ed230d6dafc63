import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { AnsweredApproval, Approval } from '../core/approval.ts';
import type { AttachCommand } from '../core/attach.ts';
import type { DiffOptions, DiscardOptions, ReviewedOptions } from '../core/delegation.ts';
import type { LogEntry } from '../core/events.ts';
import type { Inbox, InboxQuery } from '../core/inbox.ts';
import type { LandOptions, LandOutcome, LandRequest } from '../core/landing.ts';
import type { BatchOutcome } from '../core/outcome.ts';
import type { CallOptions, DelegateRequest, Duration, RunRequest } from '../core/requests.ts';
import type { SubagentListing } from '../core/task.ts';
import type { Usage, UsageQuery } from '../core/usage.ts';
import type { TaskSummary, Workstate, WorktreeResult } from '../core/views.ts';

/** Any setting given here is the default of every call. */
export interface ErrandOptions extends Omit<CallOptions, 'model'> {
  /** A model's name, or an AI SDK model object. With an object, the builtin agent runs in this process. */
  model?: string | LanguageModelV3;
  /** AI SDK tools to give to subagents. The subagents then run in this process. */
  tools?: Record<string, object>;
  /** Give subagents errand's own tools beside `tools`. */
  builtinTools?: boolean;
  /** Accept a project file's sensitive keys without `errand project add`. */
  trust?: boolean;
  /** Where keys, `PATH` and `ERRAND_*` settings are read from. Default: `process.env`. */
  env?: Record<string, string | undefined>;
}

export interface FollowOptions {
  /** Gets the transcript entries of these tasks and their descendants as they happen. */
  onEvent?(event: LogEntry): void;
  /**
   * Gets each call of these tasks and their descendants that waits for a person, once. Answer it with `approve` or
   * `deny`. Calls wait only if `approval_wait` is set. If this throws or rejects while the wait lasts, the wait rejects.
   */
  onApproval?(approval: Approval): unknown;
  /** Return after this long at the latest. Tasks that have not ended by then keep running. */
  wait?: Duration;
  signal?: AbortSignal;
}

export interface StartOptions extends FollowOptions {
  /** Stops the tasks. The call still resolves with their outcomes, unless the signal was aborted before submission. */
  signal?: AbortSignal;
  /** Return as soon as the work is accepted. */
  detach?: boolean;
  /** A second call with the same key starts nothing, and returns the outcomes of the first call. */
  key?: string;
}

/**
 * A task that fails is reported in its outcome, and the call still resolves. Misuse rejects with an `ErrandError`.
 * Wherever an id is expected, pass the id of a task or of a batch, or a unique prefix of such an id.
 */
export interface Errand {
  delegate(request: DelegateRequest, options?: StartOptions & CallOptions): Promise<BatchOutcome>;
  /** Starts a lead agent, which may delegate and ask. */
  run(request: string | RunRequest, options?: StartOptions & CallOptions): Promise<BatchOutcome>;
  ask(
    address: string,
    message: string,
    options?: StartOptions & CallOptions & { new?: boolean },
  ): Promise<BatchOutcome>;
  /** Continues an ended task, or every task of a batch that did not complete. */
  resume(id: string, message?: string, options?: StartOptions & CallOptions): Promise<BatchOutcome>;
  /** Waits for outcomes. Here `signal` ends only the wait, and the tasks keep running. */
  wait(ids: string | string[], options?: FollowOptions & { until?: 'all' | 'any' }): Promise<BatchOutcome>;
  show(ids: string | string[]): Promise<BatchOutcome>;
  steer(id: string, text: string): Promise<void>;
  /** Resolves once the tasks have ended, with their outcomes. */
  stop(ids: string | string[]): Promise<BatchOutcome>;
  /** The live tasks of this machine, with the ended tasks of the same batches and trees. */
  list(): Promise<TaskSummary[]>;
  agents(): Promise<Workstate[]>;
  /** The names that `agent` can have here, those of subagent files included. */
  subagents(): Promise<SubagentListing[]>;
  /** The tokens and the cost of this machine's stored tasks, as `errand usage` adds them up. */
  usage(query?: UsageQuery): Promise<Usage>;
  /** What waits for a person in the project of `cwd`, or in all projects, most urgent first. */
  inbox(query?: InboxQuery): Promise<Inbox>;
  /** Takes items off the inbox, and deletes nothing. Resolves with the tasks whose items went. */
  dismiss(ids: string | string[]): Promise<{ task_ids: string[] }>;
  /** The calls that wait for a person in these tasks and their descendants, or in all tasks, oldest first. */
  approvals(ids?: string | string[]): Promise<Approval[]>;
  /**
   * Lets that one call run, once. The program answers for its user, so never pass on a model's decision. Rejects with
   * `wrong_state` if the answer comes too late, and with `access_denied` if a task or an agent's shell runs the program.
   */
  approve(approvalId: string): Promise<AnsweredApproval>;
  /** Refuses the call, and the agent is told `text`. Rejects as `approve` does. */
  deny(approvalId: string, text?: string): Promise<AnsweredApproval>;
  diff(id: string, options?: DiffOptions): Promise<WorktreeResult[]>;
  merge(id: string, options?: ReviewedOptions): Promise<WorktreeResult[]>;
  discard(id: string, options?: DiscardOptions): Promise<WorktreeResult[]>;
  /** Puts completed work on a branch as commits, and checks the combined result after each piece. */
  land(ids: string | string[], options?: Omit<LandRequest, 'ids'> & LandOptions): Promise<LandOutcome>;
  /**
   * The command with which the user opens an ended task's conversation in its agent's own interface, as
   * `errand attach --print` gives it. This starts nothing, and does not lock the conversation.
   */
  attachCommand(id: string): Promise<AttachCommand>;
  /** Tools that let an AI SDK agent of your own delegate and ask. They cannot answer an approval. */
  tools(): Record<'delegate_task' | 'ask_agent', AgentTool>;
  /** Stops the tasks that run in this process. All other tasks keep running, and calls that wait for them return. */
  close(): Promise<void>;
}

/** An AI SDK tool. Its schema is a Standard Schema, so the type is not tied to one version of the SDK. */
export interface AgentTool {
  description: string;
  inputSchema: {
    '~standard': {
      version: 1;
      vendor: string;
      validate(value: unknown): { value: unknown };
      jsonSchema: Record<'input' | 'output', () => Record<string, unknown>>;
    };
  };
  execute(input: unknown, options?: { abortSignal?: AbortSignal }): Promise<string>;
}
