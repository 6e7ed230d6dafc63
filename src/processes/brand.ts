import { existsSync } from 'node:fs';
import type { Launch } from './launch.ts';
import { processTable } from './table/index.ts';

/*
 * Agent programs close the tag for their commands, and a command may drop its environment too. So on Linux an agent
 * also gets a brand: a number made from its task's id, as its limit on file locks. Every descendant inherits that
 * limit, and Linux no longer enforces it.
 */
const PRLIMIT = '/usr/bin/prlimit';

let possible: boolean | undefined;

export function brandOf(taskId: string): string {
  // Not imported, since every command loads this file and few get here.
  const { createHash } = process.getBuiltinModule('node:crypto');
  return String(2 ** 48 + createHash('sha256').update(taskId).digest().readUIntBE(0, 6));
}

/** prlimit replaces itself with the command, which so keeps the pid. */
export function branded(launch: Launch, taskId: string): Launch {
  possible ??= existsSync(PRLIMIT) && processTable.lockLimit(process.pid)?.hard === 'unlimited';
  return possible ? { ...launch, command: [PRLIMIT, `--locks=${brandOf(taskId)}:`, '--', ...launch.command] } : launch;
}
