import type { Verdict } from './approval.ts';
import type { Json } from './json.ts';
import type { ExitReason, Status } from './outcome.ts';

/** What a tool call can do to files: nothing, write the `paths` that it names, or anything. */
export type ToolEffect = 'none' | 'paths' | 'any';

/** Real work. Each of these events is a sign of life, and so re-arms the watchdog. */
export type ProgressEvent =
  | { type: 'text'; text: string }
  | { type: 'reasoning'; text: string }
  /** Progress with nothing to show, such as the tokens of a tool's arguments. */
  | { type: 'working'; what: string }
  /** The text since the last message or tool call is a finished message. */
  | { type: 'message_end' }
  | { type: 'tool_start'; id: string; name: string; input: Json; effect: ToolEffect }
  | { type: 'tool_output'; id: string; text: string }
  /** `paths` are the files that a `paths` tool wrote, absolute or relative to the task's folder. */
  | { type: 'tool_end'; id: string; output: string; failed: boolean; paths?: string[] }
  /** Compaction is silent, so it has a longer window of its own. */
  | { type: 'compaction'; state: 'started' | 'ended' };

/** Bookkeeping. None of these events keeps a task alive, because real agents send them while they are stuck. */
export type NoteEvent =
  /** What `DriverContext.session` must be to continue this conversation. Emit it as soon as that would work. */
  | { type: 'session'; session: Json }
  /** The text since the last finished message is withdrawn: its request is retried, or it was a tool call. */
  | { type: 'text_void' }
  /** Amounts since the last such event. `input` includes `cachedInput`. Leave out what is not known. */
  | {
      type: 'usage';
      requests?: number;
      input?: number;
      cachedInput?: number;
      output?: number;
      costUsd?: number;
      model?: string;
    }
  | { type: 'retry'; text: string }
  /** errand's own bounded back-off, for which the inactivity window pauses. */
  | { type: 'backoff'; ms: number; text: string }
  | { type: 'warning'; text: string }
  /** An action refused by policy. The text names the setting that would allow it. */
  | { type: 'denied'; text: string };

/** Every driver translates what its agent does into these events. */
export type AgentEvent = ProgressEvent | NoteEvent;

/** What a task's transcript keeps: the agent's events, with runs of tokens joined, and errand's own events. */
export type LogEvent =
  | Exclude<AgentEvent, { type: 'working' | 'session' | 'usage' }>
  | { type: 'queued' }
  | { type: 'started'; agent: string }
  | { type: 'prompt'; text: string }
  | { type: 'steer'; text: string }
  /** `text` is the call when it is `asked` about, and the person's reason when it is `denied`. */
  | { type: 'approval'; approval_id: string; state: 'asked' | Verdict['type']; text: string }
  | { type: 'ended'; status: Status; exit_reason: ExitReason; error: string | null };

/** `seq` rises across all tasks and is never reused; `at` is in epoch milliseconds. */
export type LogEntry = LogEvent & { seq: number; task_id: string; at: number };
