// The vocabulary of an attempt: the stages that it passes, the events that move it, and the effects that it asks for.
// The transitions between them are in step.ts.
import type { ApprovalRequest, Verdict } from '../approval.ts';
import type { Baseline, StartingFiles } from '../checks/evidence.ts';
import type { RemoteUpdate } from '../cluster/remote-task.ts';
import type { Destination } from '../cluster/types.ts';
import type { TurnEnd } from '../driver.ts';
import type { AgentEvent, ToolEffect } from '../events.ts';
import type { Json, JsonObject } from '../json.ts';
import type { Ending } from '../outcome.ts';
import type { PromptContext } from '../prompts.ts';
import type { TaskRecord } from '../record.ts';
import type { TaskSpec } from '../task.ts';
import type { Worktree } from '../worktree.ts';

/** Everything that an attempt knows. Nothing changes a state: `step` returns a new one. */
export interface AttemptState {
  readonly stage: Stage;
  readonly spec: TaskSpec;
  /** The part of the state that is stored, from which an outcome is made and a later attempt goes on. */
  readonly record: Readonly<TaskRecord>;
  /** A crash cut the task's last attempt short. */
  readonly isRecovering: boolean;
  /** The completed tasks that this task comes after. */
  readonly earlierTasks: EarlierTask[];
  /** The agent will remember what has been said so far, so a later prompt need not repeat the task. */
  readonly agentRemembers: boolean;
  readonly stream: AgentStream;
  /** What the agent is told is protected. */
  readonly protectedNames: string[];
  /** What the task had changed when `verify` last ran in this attempt. `null` if errand could not tell. */
  readonly fileChanges?: FileChanges | null;
}

/**
 * Where an attempt stands.
 *
 *     starting → preparing → conversing ⇄ checking        any of these → ending or pausing → over
 *     starting → remote      conversing ⇄ awaiting_approval    preparing ⇄ discarding
 */
export type Stage =
  | { name: 'starting' }
  /** The task's folder is being made ready. `worktree` says what has to be done about the task's worktree. */
  | { name: 'preparing'; worktree: 'nothing' | 'refresh' | 'create' }
  /** A later try has begun, and the worktrees of the one before it are being removed. */
  | { name: 'discarding' }
  /** The agent has a prompt, and its turn has not ended. */
  | { name: 'conversing' }
  /** As `conversing`, but calls of the agent wait for a person. `open` has the ids of those requests. */
  | { name: 'awaiting_approval'; open: string[] }
  /** The agent has answered, and errand is checking the answer. */
  | { name: 'checking' }
  /** A worker of the cluster runs the task, and this attempt only follows it. */
  | { name: 'remote' }
  /** The ending of the task, or of one of its tries, is decided. Its processes are being ended and its files measured. */
  | { name: 'ending'; ending: Ending }
  /** As `ending`, but the task will then go back to the queue. */
  | { name: 'pausing'; pause: Pause }
  | { name: 'over' };

/** Why a task goes back to the queue: so that a fallback agent takes over, or to wait until a quota is reset. */
export interface Pause {
  cause: string;
  toFallback: boolean;
  /** When the agent's quota is reset, in epoch milliseconds. */
  resetsAt: number | undefined;
}

/** What a task gets from a task that it comes after. */
export interface EarlierTask {
  name: string;
  text: string;
  worktree: Worktree | undefined;
}

/** What the agent is in the middle of saying and doing. */
export interface AgentStream {
  /** The message that is still streaming. */
  message: string;
  /** The last finished message. It is the task's text again if the streaming message is withdrawn. */
  lastMessage: string;
  openCalls: { id: string; effect: ToolEffect }[];
}

export interface CommandResult {
  passed: boolean;
  /** Both streams together, with the middle cut out if they are long. */
  output: string;
}

/** How a task's files differ from those that it started from. Paths start at the task's folder. */
export interface FileChanges {
  hasAny: boolean;
  /** The protected files that it changed. The check got them as they were. */
  protected: string[];
  /** The other tests, fixtures and test settings that it changed. */
  checks: string[];
  /** The git tree of the files as they are. */
  tree?: string;
}

export type AttemptEvent = StageEvent | ApprovalEvent | RecordEvent;

/** The result of an effect, or something that ends the attempt. */
export type StageEvent =
  | { type: 'started'; worktreeExists: boolean }
  | {
      type: 'inspected';
      earlierTasks: EarlierTask[] | Ending;
      folderExists: boolean;
      isOutOfQuota: boolean;
      /** Between two tries: somebody has gone on with the work of one of the last try's subtasks. */
      isTakenOver: boolean;
    }
  /** `subtasks` are the ids of the tasks that all earlier tries started. */
  | { type: 'try_discarded'; subtasks: string[] }
  | { type: 'worktree_ready' }
  | { type: 'setup_ended'; result: CommandResult; worktree: Worktree }
  /** `verify` and `hidden` are the task's commands, with any path into the checkout changed to lead into the worktree. */
  | { type: 'checks_prepared'; verify?: string; hidden?: string; start?: StartingFiles; protected: string[] }
  | { type: 'conversation_loaded'; agentRemembers: boolean; children: PromptContext['children'] }
  /** `now` is in epoch milliseconds. */
  | { type: 'turn_ended'; end: TurnEnd; now: number }
  | { type: 'schema_checked'; result: { value: Json } | { problem: string } }
  | CheckEvent
  | { type: 'remote_ended'; ending: Ending }
  /** The task is ended from outside: by a stop, the watchdog, a budget or the loop detector. */
  | { type: 'interrupted'; ending: Ending }
  /** errand's own code threw while it performed an effect. */
  | { type: 'effect_failed'; error: string }
  | { type: 'cleaned_up' };

/** `changes` is undefined if errand could not compare the task's files with those that it started from. */
export type CheckEvent =
  | { type: 'verify_ended'; command: string; result: CommandResult; changes?: FileChanges }
  | { type: 'baseline_awaited' }
  | { type: 'rerun_ended'; passed: boolean }
  | { type: 'hidden_ended'; command: string; result: CommandResult; changes?: FileChanges };

/** These events lead to and from `awaiting_approval`. A `waitMs` of 0 means that there is nobody to ask. */
export type ApprovalEvent =
  | { type: 'approval_requested'; id: string; request: ApprovalRequest; waitMs: number }
  | { type: 'approval_decided'; id: string; verdict: Verdict };

/** Something that was observed. These events change the record in any stage, and never the stage. */
export type RecordEvent =
  | { type: 'agent'; event: AgentEvent }
  /** The agent's session is open, and about to get a prompt. */
  | { type: 'agent_ready' }
  /** The prompt is in the conversation's stored history. */
  | { type: 'prompt_stored' }
  | { type: 'steer_delivered'; text: string }
  /** `usd` is added to the task's cost. It is negative where a stated cost corrects an estimate. */
  | { type: 'cost'; usd: number }
  | { type: 'warnings'; warnings: string[] }
  | { type: 'worktree_created'; worktree: Worktree }
  | { type: 'baseline_ended'; baseline: Baseline }
  /** These lists replace those of the record. */
  | { type: 'files_measured'; modified: string[]; maybeModified: string[] }
  | { type: 'remote'; update: RemoteUpdate };

/** What the runner must do next. */
export type Effect =
  | WorkEffect
  | ApprovalEffect
  /** Stores the record. A `WorkEffect` that follows waits until that is done. */
  | { type: 'save' }
  /** Tells whatever is under way to stop. */
  | { type: 'abort' }
  /** Ends the task's processes and children, and measures its files. Reports `cleaned_up`. A pause has no `ending`. */
  | { type: 'clean_up'; ending: Ending | undefined }
  | FinalEffect;

/** A part of the task's work. The runner reports its result with the event that the comment names. */
export type WorkEffect =
  /** Watches the task's folder for changes again after a crash. Reports nothing. */
  | { type: 'reopen_folder' }
  /** Reports `inspected`. */
  | { type: 'inspect' }
  /** Reports `try_discarded`. */
  | { type: 'discard_try' }
  /** Reports `worktree_ready`. */
  | { type: 'prepare_worktree'; isNew: boolean; earlierTasks: EarlierTask[] }
  /** Reports `setup_ended`. */
  | { type: 'run_setup'; command: string; worktree: Worktree; isNew: boolean }
  /** Reports `checks_prepared`. It also starts the run from before the task, which reports `baseline_ended` if it can. */
  | { type: 'prepare_checks' }
  /** Reports `conversation_loaded`. */
  | { type: 'load_conversation' }
  /** Reports `turn_ended`. */
  | { type: 'send_prompt'; prompt: string }
  /** Reports `schema_checked`. */
  | { type: 'check_schema'; schema: JsonObject; answer: string }
  /** Reports `verify_ended`. */
  | { type: 'run_verify'; command: string }
  /** Waits a while for the run from before the task. Reports `baseline_awaited`. */
  | { type: 'await_baseline' }
  /** Runs the check in a copy, with the tests, fixtures and test settings as they were. Reports `rerun_ended`. */
  | { type: 'rerun_check'; command: string; isHidden: boolean }
  /** Reports `hidden_ended`. */
  | { type: 'run_hidden'; command: string }
  /** Reports `remote_ended`. */
  | { type: 'send_to_worker'; destination: Destination };

export type ApprovalEffect =
  /** Stores the request where a person finds it. Reports `approval_decided`. */
  | { type: 'ask_person'; id: string; request: ApprovalRequest; waitMs: number }
  /** Gives the driver the verdict. Every request gets exactly one. */
  | { type: 'answer_agent'; id: string; verdict: Verdict };

/** An attempt's last effect. It is one write to the store. */
export type FinalEffect =
  | { type: 'store_outcome'; ending: Ending; record: TaskRecord }
  | { type: 'requeue'; record: TaskRecord; exhausted: { quota: string; resetsAt: number } | undefined };

export interface Transition {
  state: AttemptState;
  effects: readonly Effect[];
}

export function initialState(spec: TaskSpec, record: TaskRecord, isRecovering: boolean): AttemptState {
  return {
    stage: { name: 'starting' },
    spec,
    record,
    isRecovering,
    earlierTasks: [],
    agentRemembers: false,
    protectedNames: [],
    stream: { message: '', lastMessage: record.text, openCalls: [] },
  };
}

/** Whether it is decided how the attempt ends. Any later cause comes too late. */
export function isDecided({ stage }: AttemptState): boolean {
  return stage.name === 'ending' || stage.name === 'pausing' || stage.name === 'over';
}

export function withRecord(state: AttemptState, changes: Partial<TaskRecord>, stream = state.stream): AttemptState {
  // This runs for every streamed token, and on Node 20 `Object.assign` takes half the time of a spread.
  return Object.assign({}, state, { record: Object.assign({}, state.record, changes), stream });
}
