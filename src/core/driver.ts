import type { ApprovalRequest, Verdict } from './approval.ts';
import type { RemoteTask, RemoteTaskContext } from './cluster/remote-task.ts';
import type { DelegationApi } from './delegation.ts';
import type { AgentEvent } from './events.ts';
import type { Json } from './json.ts';
import type { TaskProcesses } from './processes.ts';
import type { Agent, AgentEntry, Environment } from './settings.ts';
import type { TaskSpec } from './task.ts';
import type { Worktree } from './worktree.ts';

/**
 * A driver knows nothing of the store, the watchdog or other tasks. Entry points load every driver, so whatever is
 * slow to import is imported inside `open` or `send`.
 */
export type Driver = AgentDriver | RemoteDriver;

interface DriverBasics {
  name: string;
  /** The agents of this driver that exist with no configuration. */
  presets: AgentEntry[];
  /** Finds the agent's program and model, quickly. Throws `agent_unavailable`, with a message that says what to do. */
  prepare(entry: AgentEntry, where: { cwd: string; env: Environment }): Promise<Agent>;
}

/** Turns one kind of agent into `AgentEvent`s. */
interface AgentDriver extends DriverBasics {
  /** Resolves when the agent is ready for a prompt. A rejection is a `launch_error`. */
  open(context: DriverContext): Promise<Session>;
  /** Makes a stored conversation ready for a person to open in `folder`, and says how to start the program for that. */
  attach?(context: AttachContext): Promise<InterfaceLaunch>;
}

/** Hands the whole task to another machine's errand. */
interface RemoteDriver extends DriverBasics {
  send(context: RemoteTaskContext): Promise<RemoteTask>;
}

export interface DriverContext {
  taskId: string;
  spec: TaskSpec;
  /** The spec's agent, or the fallback that took over. */
  agent: Agent;
  /** Where the agent works: the spec's `cwd`, or the same folder inside the task's worktree. */
  folder: string;
  /** The task's own worktree, all of which the agent may write. */
  worktree?: Worktree;
  /** For a task that may delegate: the leads of its subagents, itself last. They name the folder of those worktrees. */
  subagentLeads?: string[];
  /** The caller's whole environment, keys included. Child processes get theirs from `processes`. */
  env: Environment;
  /** errand's home, which no tool may read or write. */
  home: string;
  /** Makes, on first use, a folder of the task's own that its tools can read. It is removed when the task ends. */
  scratch(): Promise<string>;
  /** errand's addition to the system prompt: the role, the agent's `instructions` and the form of the report. */
  instructions: string;
  /** The last `session` event's value, when a conversation is continued. If it is lost, warn and start a new one. */
  session: Json | undefined;
  /** Whether this very task was cut off by a crash, so that its repeatable calls may be run again. */
  recovering: boolean;
  journal: Journal;
  processes: TaskProcesses;
  /** errand's API, with this task as the caller. `mayDelegate` and `mayAsk` say which parts to offer to the agent. */
  delegation: DelegationApi;
  /** The stdio MCP server that gives an agent program `delegation`. Absent if the task may neither delegate nor ask. */
  errandServer: { command: string[]; env: Record<string, string> } | undefined;
  /** Aborted when the task is ended from outside. `open` and `turn` must then wind down and settle soon. */
  signal: AbortSignal;
  emit(event: AgentEvent): void;
  /**
   * Waits for a person's answer about one call, if there is a person to ask. Abort `withdrawn` when the agent no longer
   * waits for it. Call this through `AccessPolicy` in drivers/shared, so that no answer can widen the task's access.
   */
  askPerson(request: ApprovalRequest, withdrawn: AbortSignal): Promise<Verdict>;
  /**
   * Await this before the agent can run a command, so that errand can note the folder's files first and measure what
   * changes. `openProgram` in drivers/shared does so for every agent program.
   */
  beforeChanges(): Promise<void>;
}

/** As much of a task as decides which settings, server and key its agent program uses. */
export type ProgramContext = Pick<DriverContext, 'spec' | 'agent' | 'folder' | 'worktree' | 'env' | 'home'>;

export interface AttachContext extends ProgramContext {
  session: Json;
}

/** How to start an agent program's own interface. It runs under the user's settings, with none of the task's limits. */
export interface InterfaceLaunch {
  /** It holds no key. */
  command: string[];
  /** Changes to the person's environment. `undefined` unsets a variable. */
  env: Environment;
  /** The variables of `env` whose values must never be shown. */
  secrets: string[];
  warnings?: string[];
}

/** The lasting record of a conversation, for an agent that keeps none of its own. */
export interface Journal {
  read(): Json[];
  /** Entries are stored in the order of the calls. The promise resolves once they would survive a crash. */
  append(entries: Json[]): Promise<void>;
}

export interface Session {
  /**
   * Runs until the agent has nothing more to do. Never rejects: a failure is a value. One turn at a time. `needsAnswer`
   * says that the prompt holds an objection or a steer, so an answer that was stored before a crash will not do.
   */
  turn(prompt: string, needsAnswer?: boolean): Promise<TurnEnd>;
  /** Only called during a turn. Resolves true once the agent has the text, false if the turn ended without it. */
  steer?(text: string): Promise<boolean>;
  /** A number that rises when this conversation's own transcript gains real work. An entry for a retry does not count. */
  transcriptSize?(): Promise<number>;
  /** Shuts the agent down gracefully, within a second or two. The runner ends any process that is left. */
  close(): Promise<void>;
}

/** A driver only ends a turn. The attempt's `step` decides what that means for the task. */
export type TurnEnd =
  /** The agent's final answer, whole. It may be empty. `stuck` is set if the agent said by a tool that it cannot go on. */
  | { type: 'answer'; text: string; stuck?: { reason: 'needs_input' | 'gave_up'; error: string } }
  /** The signal was aborted. */
  | { type: 'aborted' }
  | {
      type: 'failure';
      reason: 'provider_error' | 'launch_error' | 'agent_died' | 'max_iterations' | 'looping' | 'no_answer';
      error: string;
      /** Set when the agent is out of quota, with the stated reset in epoch milliseconds. */
      quota?: { resetsAt?: number };
    };
