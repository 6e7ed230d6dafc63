/*
 * Marks say which task a process belongs to, even after the process has left its parent and its session. They are the
 * ids of the task's ancestors, the id of the task, and an id for the spawn that the process came from.
 *
 * A process can drop any one thing that it inherits, so marks are passed on in three ways:
 * - in the variable ERRAND_MARKER;
 * - in the name of an open file, the tag, which survives `env -i`;
 * - for agent programs on Linux, in the limit on file locks. Agent programs close the tag when they run a command, and
 *   the command may clear its environment too. Every descendant inherits the limit, and Linux no longer enforces it.
 */
import type { IOType } from 'node:child_process';
import { closeSync, existsSync, openSync, unlinkSync } from 'node:fs';
import { type ProcessTable, processTable } from './process-table.ts';
import { SCRATCH_ROOT } from './scratch.ts';

export const MARKER = 'ERRAND_MARKER';

/** Higher than the descriptors that shell scripts use, and than those that Node closes for its own children. */
const TAG_DESCRIPTOR = 23;
const TAG_PREFIX = `${SCRATCH_ROOT}/.tag:`;
const PRLIMIT = '/usr/bin/prlimit';

type Stdio = (IOType | number)[];

let canSetLockLimit: boolean | undefined;

export function markerOf(marks: string[]): string {
  return marks.join(':');
}

/** Calls `use` with the descriptor of an open tag. The file is deleted at once, but Linux still reports its name. */
export function usingTag<T>(marks: string[], use: (tag: number) => T): T {
  const path = TAG_PREFIX + markerOf(marks);
  const tag = openSync(path, 'w', 0o600);
  try {
    unlinkSync(path);
    return use(tag);
  } finally {
    closeSync(tag);
  }
}

/** The `stdio` option for a child that is to inherit the tag. */
export function withTag(stdio: Stdio, tag: number): Stdio {
  return [...Array.from({ length: TAG_DESCRIPTOR }, (_, descriptor) => stdio[descriptor] ?? 'ignore'), tag];
}

/** Reads the marks of processes. Make a new reader for each scan. */
export function markReader(table: ProcessTable): (pid: number) => string[] {
  const variableOf = table.variableReader(MARKER);
  function tagOf(pid: number): string | undefined {
    const file = table.openFile(pid, TAG_DESCRIPTOR);
    return file?.startsWith(TAG_PREFIX) ? file.slice(TAG_PREFIX.length).replace(' (deleted)', '') : undefined;
  }
  return (pid) => (variableOf(pid) || tagOf(pid))?.split(':') ?? [];
}

/** The limit on file locks that stands for a task: a very large number that is made from the task's id. */
export function lockLimitFor(taskId: string): string {
  // node:crypto is slow to load. Every command loads this file, but few call this function.
  const { createHash } = process.getBuiltinModule('node:crypto');
  return String(2 ** 48 + createHash('sha256').update(taskId).digest().readUIntBE(0, 6));
}

/**
 * Runs the command under the task's lock limit, where possible. prlimit replaces itself, so the pid is the
 * command's.
 */
export function withLockLimit(command: string[], taskId: string): string[] {
  canSetLockLimit ??= existsSync(PRLIMIT) && processTable.lockLimit(process.pid)?.hard === 'unlimited';
  return canSetLockLimit ? [PRLIMIT, `--locks=${lockLimitFor(taskId)}:`, '--', ...command] : command;
}
