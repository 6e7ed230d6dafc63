import type { Environment } from '../../core/settings.ts';

/** A command, with the folder and the environment to start it in. */
export interface Launch {
  command: string[];
  cwd: string;
  env: Environment;
}

/**
 * Applies to a path and everything below it, unless a deeper rule says otherwise. With no rule, a path is read-
 * only.
 */
export interface Rule {
  /** The path exists, and has no symlinks in it. */
  path: string;
  mode: 'write' | 'read' | 'hide';
}

export interface Policy {
  taskId: string;
  /** Outer paths come first, so that a later rule wins. */
  rules: Rule[];
  /** A folder of the task's own for temporary files. */
  temp: string;
  /** The task's goal and context, which may name files in /tmp that the task needs. */
  brief: string;
  /** The folder with the worktrees of the task's subagents, which a rule makes readable. */
  subagents?: string;
}

export interface Sandbox {
  name: string;
  /** The path of the sandbox's program. */
  program: string;
  /** How many processes of its own the sandbox puts between errand and the command. */
  wrappers: number;
  /** With no policy, nothing is writable and nothing is hidden. */
  wrap(launch: Launch, policy?: Policy): Launch;
}
