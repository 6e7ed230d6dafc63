import type { ChildProcessWithoutNullStreams } from 'node:child_process';

/** Identifies one process for ever. A pid alone cannot, because the system reuses pids. */
export interface ProcessIdentity {
  bootId: string;
  pid: number;
  startTime: string;
}

export interface SpawnRequest {
  command: string[];
  /** An agent program, a tool's command, or an MCP server. An agent's own CPU use is not a sign of life. */
  role: 'agent' | 'tool' | 'server';
  /**
   * Set for an agent that reports no tool calls. All its children then count as tools, not only those in new
   * sessions.
   */
  opaque?: boolean;
  /** Set for a shell that runs one command after another: how many levels below the spawned process the shell is. */
  shellDepth?: number;
  /** Default: the task's folder. */
  cwd?: string;
  /**
   * Added to the caller's environment after its secret-looking variables are removed. `undefined` unsets a
   * variable.
   */
  env?: Record<string, string | undefined>;
  /** Secret-looking variables that this process gets anyway. A trailing `*` matches any ending. */
  secrets?: string[];
  /** Runs the command in the operating system's sandbox, as far as the task's access and the machine allow. */
  confine: boolean;
  /** Further paths that the command may write when confined, such as an agent program's own state. */
  writable?: string[];
}

/** The shell commands that a task's agent is waiting for. */
export interface OpenCommands {
  /** When the first of them began, in the unit of a process's start time. */
  since: number;
  count: number;
}

/** The processes of one task. Every child process is started through this, so that none outlives the task. */
export interface TaskProcesses {
  /**
   * Resolves once the child runs, in a session of its own, with all three streams piped. Rejects if it cannot
   * start.
   */
  spawn(request: SpawnRequest): Promise<ChildProcessWithoutNullStreams>;
  /** Whether `confine` has any effect: false under `full` access, `sandbox: off`, or with no sandbox on the machine. */
  canConfine(): Promise<boolean>;
  /** Ends one child and every process that it started, with SIGTERM and then SIGKILL. */
  end(child: ChildProcessWithoutNullStreams): Promise<void>;
  /**
   * CPU milliseconds used so far by this task's tools, never by the agent itself. Compare two readings to see
   * progress. With `commands`, this reading adds nothing for the background jobs that are older than them.
   */
  toolCpuMs(commands?: OpenCommands): Promise<number>;
  /** Ends every process of the task, even one that has left its parent or session. Later spawns are refused. */
  endAll(): Promise<void>;
}
