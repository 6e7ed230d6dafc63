import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { statSync } from 'node:fs';
import { ErrandError } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { usingTag, withTag } from './marks.ts';
import { findProgram } from './programs.ts';

export interface Launch {
  command: string[];
  cwd: string;
  env: Environment;
}

/** The system says ENOENT for a missing folder and a missing program alike, and through a sandbox not even that. */
export function requireLaunchable({ command: [name = ''], cwd, env }: Launch): void {
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new ErrandError('not_found', `Cannot start ${name}: the folder ${cwd} does not exist.`);
  }
  if (!findProgram(name, { env, cwd })) {
    const problem = name.includes('/') ? 'it does not exist or is not executable' : 'it is not on the PATH';
    throw new ErrandError('not_found', `Cannot start ${name}: ${problem}.`);
  }
}

/** Starts it in a new session. A child that could not start has no pid, and emits `error`. */
export function launch({ command: [program = '', ...args], cwd, env }: Launch, marks: string[]): ChildProcess {
  return usingTag(marks, (tag) =>
    spawn(program, args, { cwd, env, detached: true, stdio: withTag(['pipe', 'pipe', 'pipe'], tag) }),
  );
}

export function hasStarted(child: ChildProcess): child is ChildProcessWithoutNullStreams & { pid: number } {
  return child.pid !== undefined;
}
