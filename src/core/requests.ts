import type { Access } from './access.ts';
import type { JsonObject } from './json.ts';

/** `500ms`, `90s`, `10m`, `4h`, or plain seconds. */
export type Duration = string | number;

/** What one task may set for itself. */
export interface TaskOptions {
  agent?: string;
  model?: string;
  base_url?: string;
  api_key_env?: string;
  cwd?: string;
  access?: Access;
  worktree?: boolean;
  /** `auto`, `none`, or the ignored folders that a worktree gets a copy of. A list may hold `auto` too. */
  worktree_dependencies?: string | string[];
  /** Ignored files that a worktree gets a copy of, as git pathspecs. */
  worktree_include?: string | string[];
  /** A shell command that prepares a new worktree. */
  worktree_setup?: string;
  /** The folder in which worktrees are made. */
  worktree_root?: string;
  /** A shell command. `false` switches a default off. */
  verify?: string | false;
  verify_rounds?: number;
  output_schema?: JsonObject;
  inactivity?: Duration;
  tool_inactivity?: Duration;
  ceiling?: Duration;
  startup?: Duration;
  max_iterations?: number;
  max_tokens?: number;
  max_cost_usd?: number;
}

export interface TaskRequest extends TaskOptions {
  goal: string;
  context?: string;
  name?: string;
  /** Names of tasks in the same batch that must complete first. */
  after?: string | string[];
}

/** What a call may set for all the work that it starts. */
export interface CallOptions extends TaskOptions {
  concurrency?: number;
  subagent?: string;
  max_depth?: number;
  max_hops?: number;
  max_tree_tasks?: number;
  sandbox?: 'auto' | 'required' | 'off';
  env_allow?: string[];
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
  /** A task, or a batch: then every task of it that did not complete. */
  id: string;
  message?: string;
}
