import type { Access } from './access.ts';
import type { RemoteAgent, Sender } from './cluster/types.ts';
import type { Image } from './images.ts';
import type { JsonObject } from './json.ts';
import type { AskRequest, CallOptions, DelegateRequest, ResumeRequest, RunRequest } from './requests.ts';
import type { Agent, Settings } from './settings.ts';

export type TaskKind = 'lead' | 'delegate' | 'ask';

/** Everything about a task that is decided at submission. It is stored as JSON, so fields are only ever added. */
export interface TaskSpec {
  kind: TaskKind;
  goal: string;
  context?: string;
  /** The pictures that go with the goal, followed by those of each resume. It is never empty. */
  images?: Image[];
  name?: string;
  /** Absolute and free of symlinks. */
  cwd: string;
  /** The registered project that `cwd` belongs to. */
  project?: string;
  agent: Agent;
  /** Who takes over, in order, when the agent is out of quota or cannot start. */
  fallbacks: Agent[];
  settings: Settings;
  /** The agent is a subagent that only reads, so a resume cannot give it more access. */
  readOnlyAgent?: boolean;
  lineage: Lineage;
  /** What the call that started this task chose, for the planning of its children and of a resume. */
  chosen: CallOptions;
  /** Digests of the project keys that `--trust` accepted. The task's children trust these keys and no others. */
  trusted?: Record<string, string>;
  /** The folder that `--trust` was given for. It counts as a registered project's for this task and its children. */
  trustedFolder?: string;
  /** What the task's call set for the batch as a whole. A resume keeps these values. */
  batch?: Pick<CallOptions, 'concurrency' | 'max_tokens' | 'max_cost_usd'>;
  /** Indexes of the tasks in its batch that must complete first. */
  after: number[];
  worktree: boolean;
  verify?: string;
  outputSchema?: JsonObject;
  ask?: Ask;
  /** Set when the task needs a library caller's functions, and so must run in that caller's process. */
  functions?: CallerFunctions;
  /** Set when the task continues an ended task's conversation. `goalUnheard` means that no agent got the goal. */
  resumes?: { taskId: string; message?: string; lastText: string; goalUnheard: boolean; resolves?: Resolving };
  /** The limits that are sent to a worker with the task, including its share of each budget. */
  limits?: CallOptions;
  /** Set for work from another machine: the only projects that the task and its descendants may reach. */
  projects?: string[];
  /** What the planner noticed. These come first in the outcome's `warnings`. */
  warnings: string[];
}

/** Marks a resume with which `land` sends work back to its agent. */
export interface Resolving {
  /** The commit on top of which the worktree is put first. */
  onto?: string;
  /** A hook has refused the commits, so the agent is to make them anew. Its changes stay. */
  undoesCommits?: boolean;
}

/** A task's place in its tree. */
export interface Lineage {
  /** Levels of delegation below the nearest lead or asked agent, which is at 0. */
  depth: number;
  /** The addresses asked on the way here, this task's own included. Its length is the number of hops. */
  asked: string[];
}

export interface Ask {
  /** `Project/Agent`, spelled as registered. */
  address: string;
  /** Who asks, in words that the asked agent is told. */
  from: string;
  /** Names the lasting conversation: one for each address, calling project and access. */
  conversationKey: string;
  fresh: boolean;
}

/** What a program that uses the library offers its tasks. The functions themselves cannot be stored. */
export interface CallerFunctions {
  /** The id of the caller's model object, if it gave one. */
  model?: string;
  tools: boolean;
  builtinTools: boolean;
}

/** Who is calling. Rights, limits and defaults follow from it. */
export interface Caller {
  /** `concurrency` counts the running children of one id. */
  id: string;
  /** A person or a program chooses freely; an agent is held to its access. */
  kind: 'user' | 'agent';
  cwd: string;
  /** The most access that the caller may hand on. For a task, this is the task's own access. */
  access?: Access;
  /** The kind of agent that is calling from outside errand, such as `claude`. */
  host?: string;
  /** Trust the task's folder, and its project file's sensitive keys, without `errand project add`. */
  trust?: boolean;
  /** The entry point's defaults, which each request's own fields overrule. */
  defaults?: CallOptions;
  functions?: CallerFunctions;
  /** Set when a worker calls for somebody on another machine. */
  remote?: RemoteCaller;
  /** Set when the caller is itself a task. `resumedIds` are the earlier tasks of its piece of work. */
  task?: { id: string; spec: TaskSpec; resumedIds?: string[]; discardedSubtasks?: string[] };
}

/** A caller on another machine, for whom a worker submits one task. */
export interface RemoteCaller extends Sender {
  machine: string;
  /** Who asks, in the words that an asked agent is told. */
  from?: string;
  /** The task's name on the worker. */
  name: string;
  lineage: Lineage;
  needsSandbox: boolean;
  /** The projects that the worker serves. The task and its descendants may reach no others. */
  projects: string[];
  /** How many remote tasks the worker runs at once. */
  slots: number;
}

export interface BatchPlan {
  tasks: TaskSpec[];
  /** How many of the caller's children run at once. */
  concurrency: number;
  /** The batch brought its own `concurrency`, so it is counted apart from the caller's other children. */
  ownPool: boolean;
  max_tokens?: number;
  max_cost_usd?: number;
}

/**
 * Turns requests into frozen specs, or refuses with an `ErrandError`. It checks all input and never opens the store.
 */
export interface Planner {
  delegate(request: DelegateRequest, caller: Caller): Promise<BatchPlan>;
  run(request: RunRequest, caller: Caller): Promise<BatchPlan>;
  ask(request: AskRequest, caller: Caller): Promise<BatchPlan>;
  /**
   * Plans one new spec for each ended spec, in order, with the request's settings applied. Goal, context and `after`
   * stay as they were. The broker adds the message and ties each task to its conversation.
   */
  resume(request: ResumeRequest, ended: TaskSpec[], caller: Caller): Promise<BatchPlan>;
  /** Refuses an agent outside errand that wants to direct tasks which it could not have started. */
  authorize(specs: TaskSpec[], caller: Caller): Promise<void>;
  /** Every address that the caller may ask. */
  addresses(caller: Caller): Promise<AddressListing[]>;
  /** Every agent that the caller can delegate to by name. */
  subagents(caller: Caller): Promise<SubagentListing[]>;
}

/** A name that a call can give as `agent`. */
export interface SubagentListing {
  name: string;
  description: string | null;
  /** The subagent file that describes it, if one does. */
  file: string | null;
  /** The kind of agent that would do its tasks, such as `claude`. */
  runs_on: string | null;
  model: string | null;
  read_only: boolean;
  /** Why it cannot be used. An agent is told only of those that can. */
  problem: string | null;
}

/** An agent that a caller may ask. */
export interface AddressListing {
  address: string;
  description: string | null;
  /** The state of a remote agent, as its worker reports it. */
  remoteState?: Omit<RemoteAgent, 'address' | 'description'>;
  /** No worker is there to take an ask. */
  unserved?: boolean;
  /** Why the agent's project cannot be used. */
  problem?: string;
}

export function mayDelegate({ lineage, settings }: TaskSpec): boolean {
  return lineage.depth < settings.max_depth;
}

/** Subagents at the last level do their work themselves, so they do not ask either. */
export function mayAsk(spec: TaskSpec): boolean {
  const { lineage, settings } = spec;
  return lineage.asked.length < settings.max_hops && (lineage.depth === 0 || mayDelegate(spec));
}
