import type { Access } from './access.ts';
import type { Destination } from './cluster.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** The settings of one task, with every layer applied. Durations are milliseconds. Holds no secret. */
export interface Settings {
  concurrency: number;
  max_processes: number;
  inactivity: number;
  tool_inactivity: number;
  ceiling: number;
  startup: number;
  max_iterations: number;
  max_depth: number;
  max_hops: number;
  max_tree_tasks: number;
  /** Budgets count the task together with its descendants. */
  max_tokens?: number;
  max_cost_usd?: number;
  access: Access;
  sandbox: 'auto' | 'required' | 'off';
  /** Secret-looking variables that the agent may see. */
  env_allow: string[];
  /** How often a failed `verify` goes back to the agent. */
  verify_rounds: number;
  /** Private hosts that `web_fetch` may reach: all of them, or those listed. */
  web_allow_private: boolean | string[];
  /** A SearXNG server for `web_search`. */
  search_url?: string;
  /** A shell command that prepares a new worktree. */
  worktree_setup?: string;
  /** Ignored files that a new worktree gets a copy of, as git pathspecs. */
  worktree_include: string[];
  /** The ignored folders that a worktree gets a copy of. `auto` stands for those that errand finds, and is the default. */
  worktree_dependencies?: string[];
  /** The absolute path of the folder in which worktrees are made, unless it is the default one. */
  worktree_root?: string;
  /** Overrides of the price table, by model name. */
  prices: Record<string, Price>;
}

/** US dollars for a million tokens. */
export interface Price {
  input: number;
  output: number;
  cached_input?: number;
}

/** `${NAME}` in `env` and `headers` is read from the environment when the server starts, so no key is stored. */
export type McpServerEntry =
  { command: string[]; env?: Record<string, string> } | { url: string; headers?: Record<string, string> };

/** An agent as the settings describe it. */
export interface AgentEntry {
  name: string;
  driver: string;
  /** The agent that needs no configuration and that this one is based on, such as `gemini`. */
  preset?: string;
  command?: string[];
  model?: string;
  base_url?: string;
  api_key_env?: string;
  /** The model's context size in tokens, where errand cannot know it. */
  context_window?: number;
  description?: string;
  instructions?: string;
  mcp_servers?: Record<string, McpServerEntry>;
  /** A file that grows while a `command` agent works. */
  transcript?: string;
  /** The cluster's pool of workers that a `remote` agent stands for. */
  pool?: string;
  /** The workers' project that it works in, if that is not the caller's own. */
  project?: string;
}

/** An agent that its driver has found able to start, with its program and model settled. */
export interface Agent extends AgentEntry {
  can: { steer: boolean; resume: boolean };
  /** Whether it counts against `max_processes`. */
  isProcess: boolean;
  /** It reports no tool calls, so its whole turn counts as one when files are measured. */
  opaque?: boolean;
  /** It reports its own cost, so a cost budget needs no price. */
  reportsCost?: boolean;
  /** Set when it works on another machine. */
  remote?: Destination;
}
