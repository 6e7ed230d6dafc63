import type { Launch } from '../launch.ts';

/** Holds for a path and all below it, unless a deeper rule says otherwise. With no rule, a path is read-only. */
export interface Rule {
  /** Exists, and is free of symlinks. */
  path: string;
  mode: 'write' | 'read' | 'hide';
}

export interface Policy {
  taskId: string;
  /** Outer paths first, so that a later rule wins. */
  rules: Rule[];
  /** A folder of the task's own for temporary files. */
  temp: string;
  /** Text that may name files which the task needs. */
  brief: string;
}

export interface Sandbox {
  name: string;
  /** How many processes of its own it puts between errand and the command. */
  wrappers: number;
  /** With no policy, nothing is writable and nothing is hidden. */
  wrap(launch: Launch, policy?: Policy): Launch;
}
