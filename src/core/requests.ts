import type { Access } from './access.ts';
import type { JsonObject } from './json.ts';

/** `500ms`, `90s`, `10m`, `4h`, or plain seconds. */
export type Duration = string | number;

/** What one task may set for itself. */
export interface TaskOptions {
  // generated: TaskOptions, by `npm run settings` from settings/table.ts

  /** Files of pictures that go with the goal, or with the message of an ask or a resume. */
  images?: string | string[];
  /** In a call, the agent that does the work. As a setting, the agent that leads, and answers as `Project/Main`. */
  agent?: string;
  /** The model. A name with no provider prefix and no `base_url` goes to the agent program as it is. */
  model?: string;
  /** How hard the model thinks: `low`, `medium`, `high` or `max`, as near as the agent has it. */
  effort?: 'low' | 'medium' | 'high' | 'max';
  /** The model's server. */
  base_url?: string;
  /** The variable that holds the model's key. */
  api_key_env?: string;
  /** The folder to work in. */
  cwd?: string;
  /** What the task may do: `read`, `write` or `full`. Default: `write`. */
  access?: Access;
  /** Gives the task a git worktree of its own. Default: `false`. */
  worktree?: boolean;
  /**
   * `auto`, `none`, or the ignored folders that a worktree gets a copy of. A list may hold `auto` too. Default: `auto`.
   */
  worktree_dependencies?: string | string[];
  /** Ignored files that a worktree gets a copy of, as git pathspecs. Default: none. */
  worktree_include?: string | string[];
  /** A shell command that prepares a new worktree. */
  worktree_setup?: string;
  /** The folder in which worktrees are made. */
  worktree_root?: string;
  /**
   * A shell command that must pass after the answer. `auto` is the usual test command, and `false` switches a default
   * off.
   */
  verify?: string | false;
  /** How often a failed `verify` goes back to the agent. Default: 2. */
  verify_rounds?: number;
  /** `false` skips the run before the task, for a check that is costly or has side effects. Default: `true`. */
  verify_baseline?: boolean;
  /** A second command, run once at the end. The agent never sees it or its output. */
  verify_hidden?: string | false;
  /** Globs of files that the check always gets as they were. `[]` is none. */
  protect?: string | string[];
  /**
   * Up to this many separate tries, until one passes its checks. It needs `verify`, and implies `worktree`. Default: 1.
   */
  tries?: number;
  /** A JSON Schema that the answer must match. */
  output_schema?: JsonObject;
  /** The silence that ends a task. Default: `10m`. */
  inactivity?: Duration;
  /** The silence that ends a task while a tool call is open. Default: 3 × `inactivity`. */
  tool_inactivity?: Duration;
  /** The longest that a task may run, however active. Default: `4h`. */
  ceiling?: Duration;
  /** The longest that an agent may take to start. Default: `2m`. */
  startup?: Duration;
  /**
   * How long a call that your own rules say to ask about waits for you. With `0s` it is refused, unless a command waits
   * on your terminal. Default: `0s`.
   */
  approval_wait?: Duration;
  /** Model turns of the builtin agent. Default: 50. */
  max_iterations?: number;
  /** A budget in tokens, for the task together with its descendants. */
  max_tokens?: number;
  /** A budget in US dollars, for the task together with its descendants. */
  max_cost_usd?: number;

  // end generated
}

export interface TaskRequest extends TaskOptions {
  /** What to achieve, complete in itself. */
  goal: string;
  /** What the agent needs to know. It knows nothing else. */
  context?: string;
  /** A short name for the task. */
  name?: string;
  /** Names of tasks in the same batch that must complete first. */
  after?: string | string[];
}

/** What a call may set for all the work that it starts. */
export interface CallOptions extends TaskOptions {
  // generated: CallOptions, by `npm run settings` from settings/table.ts

  /** The agent that does delegated tasks. */
  subagent?: string;
  /** Whether the task's shell is confined: `auto`, `required` or `off`. Default: `auto`. */
  sandbox?: 'off' | 'auto' | 'required';
  /** Secret-looking variables that the agent may see. Default: none. */
  env_allow?: string[];
  /** How many of one caller's children run at once. Default: 3. */
  concurrency?: number;
  /** Levels of subagents under a lead or an asked agent. Default: 1. */
  max_depth?: number;
  /** Asks in a chain. Default: 4. */
  max_hops?: number;
  /** Tasks that agents may start under one root. Default: 200. */
  max_tree_tasks?: number;
  /**
   * `desktop`, or a shell command that is told of each new inbox item, and of a batch that ends with nobody waiting.
   * `false` switches a default off.
   */
  notify?: string | false;

  // end generated
}

/** One task, or `tasks` with defaults beside them. */
export interface DelegateRequest extends CallOptions, Partial<TaskRequest> {
  tasks?: TaskRequest[];
}

/** A lead agent, which may delegate and ask. */
export interface RunRequest extends CallOptions, Pick<TaskRequest, 'goal' | 'context' | 'name'> {}

export interface AskRequest extends CallOptions {
  address: string;
  message: string;
  context?: string;
  /** Start the conversation over. */
  new?: boolean;
}

export interface ResumeRequest extends CallOptions {
  /** The id of a task, or of a batch. For a batch, every task that did not complete is resumed. */
  id: string;
  message?: string;
}
