import type { ChildProcessWithoutNullStreams } from 'node:child_process';

/** Names one process for good: a pid alone may be reused. */
export interface ProcessIdentity {
  bootId: string;
  pid: number;
  startTime: string;
}

export interface SpawnRequest {
  command: string[];
  /** An agent program, a tool's command, or an MCP server. An agent's own CPU use is no sign of life. */
  role: 'agent' | 'tool' | 'server';
  /** For an agent that reports no tool calls: all its children count as tools, not only those in new sessions. */
  opaque?: boolean;
  /** Default: the task's folder. */
  cwd?: string;
  /** Added to the caller's environment, from which secret-looking variables are removed first. `undefined` removes one. */
  env?: Record<string, string | undefined>;
  /** Secret-looking variables that this process gets all the same. A trailing `*` matches any ending. */
  secrets?: string[];
  /** Run it in the operating system's sandbox, as far as the task's access and the machine allow. */
  confine: boolean;
  /** Further paths that it may write when confined, such as an agent program's own state. */
  writable?: string[];
}

/** The processes of one task. Every child process starts here, so none is left behind. */
export interface TaskProcesses {
  /** Resolves once it runs, in a session of its own, with all three streams piped. Rejects if it cannot start. */
  spawn(request: SpawnRequest): Promise<ChildProcessWithoutNullStreams>;
  /** Whether `confine` has any effect: false under `full` access, `sandbox: off`, or with no sandbox on the machine. */
  canConfine(): Promise<boolean>;
  /** Ends one child with what it started: SIGTERM, then SIGKILL. */
  end(child: ChildProcessWithoutNullStreams): Promise<void>;
  /** CPU milliseconds used so far by this task's tools, never by the agent itself. Only differences mean anything. */
  toolCpuMs(): Promise<number>;
  /** Ends every process of the task, wherever it has moved. Later spawns are refused. */
  endAll(): Promise<void>;
}
