import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { LogEntry } from '../core/events.ts';
import type { BatchOutcome } from '../core/outcome.ts';
import type { CallOptions, DelegateRequest, Duration, RunRequest } from '../core/requests.ts';
import type { TaskSummary, Workstate, WorktreeResult } from '../core/views.ts';

/** Any setting given here is the default of every call. */
export interface ErrandOptions extends Omit<CallOptions, 'model'> {
  /** A model's name, or an AI SDK model object, which means the builtin agent in this process. */
  model?: string | LanguageModelV3;
  /** AI SDK tools for subagents, which then run in this process. */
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
  /** Return after this long, with the work still going if it has not ended. */
  wait?: Duration;
  signal?: AbortSignal;
}

export interface StartOptions extends FollowOptions {
  /** Stops the tasks. The call still resolves, with their outcomes, unless it was aborted before they were accepted. */
  signal?: AbortSignal;
  /** Return as soon as the work is accepted. */
  detach?: boolean;
  /** A second call with this key starts nothing, and gets the first one's outcomes. */
  key?: string;
}

/** A task's failure is a value. Misuse rejects with an `ErrandError`. An id is a task's or a batch's, or a prefix. */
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
  /** Here `signal` ends only the wait. */
  wait(ids: string | string[], options?: FollowOptions & { until?: 'all' | 'any' }): Promise<BatchOutcome>;
  show(ids: string | string[]): Promise<BatchOutcome>;
  steer(id: string, text: string): Promise<void>;
  /** Resolves once the tasks have ended, with their outcomes. */
  stop(ids: string | string[]): Promise<BatchOutcome>;
  /** The live tasks of this machine, with the ended ones of the same batches and trees. */
  list(): Promise<TaskSummary[]>;
  agents(): Promise<Workstate[]>;
  diff(id: string): Promise<WorktreeResult[]>;
  merge(id: string): Promise<WorktreeResult[]>;
  discard(id: string): Promise<WorktreeResult[]>;
  /** For an AI SDK agent of your own. */
  tools(): Record<'delegate_task' | 'ask_agent', AgentTool>;
  /** Stops the tasks that run in this process. Detached ones go on, and calls that wait for them return. */
  close(): Promise<void>;
}

/** An AI SDK tool. Its schema is a Standard Schema, so it depends on no one version of the SDK's types. */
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
