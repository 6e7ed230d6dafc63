import type { IOType } from 'node:child_process';
import { closeSync, openSync, unlinkSync } from 'node:fs';
import { SCRATCH_ROOT } from './scratch.ts';
import type { ProcessTable } from './table/types.ts';

/*
 * A process's marks are the ids of its task's ancestors, that of its task, and one for the spawn that it came from.
 * It inherits them twice over: in a variable, and as the name of an open file, the tag, which outlasts `env -i`.
 */
export const MARKER = 'ERRAND_MARKER';

/** Above those that shell scripts use, and those that Node closes for its own children. */
const TAG_DESCRIPTOR = 23;
const TAG_PREFIX = `${SCRATCH_ROOT}/.tag:`;

type Stdio = (IOType | number)[];

export function markerOf(marks: string[]): string {
  return marks.join(':');
}

/** Lends `use` an open tag. The file is deleted at once, and Linux still tells its name. */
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

export function withTag(stdio: Stdio, tag: number): Stdio {
  return [...Array.from({ length: TAG_DESCRIPTOR }, (_, descriptor) => stdio[descriptor] ?? 'ignore'), tag];
}

/** Reads the marks of processes. The reader is good for one scan. */
export function markReader(table: ProcessTable): (pid: number) => string[] {
  const variableOf = table.variableReader(MARKER);
  function tagOf(pid: number): string | undefined {
    const file = table.openFile(pid, TAG_DESCRIPTOR);
    return file?.startsWith(TAG_PREFIX) ? file.slice(TAG_PREFIX.length).replace(' (deleted)', '') : undefined;
  }
  return (pid) => (variableOf(pid) || tagOf(pid))?.split(':') ?? [];
}
