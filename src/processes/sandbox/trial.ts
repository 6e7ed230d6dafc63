import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { codeOf, messageOf } from '../../core/errors.ts';
import { formatDuration, oneLine } from '../../core/text.ts';
import type { Launch } from './types.ts';

export interface Trial {
  /** `disturbed` means that the machine got in the way, which says nothing about the command or the sandbox. */
  result: 'passed' | 'failed' | 'disturbed';
  /** Why it did not pass. */
  cause: string;
}

const SHORTAGE =
  /temporarily unavailable|cannot fork|allocate memory|out of memory|too many open files|no space left|ENOSPC|quota exceeded/i;
/** A shell or a sandbox exits with these when SIGHUP, SIGINT, SIGKILL or SIGTERM has ended its command. */
const KILLED_FROM_OUTSIDE = [129, 130, 137, 143];

/** Runs a short command that belongs to no task, to see whether it works. It never rejects. */
export async function runTrial(
  { command: [program = '', ...args], cwd, env }: Launch,
  timeoutMs: number,
): Promise<Trial> {
  let timer: NodeJS.Timeout | undefined;
  try {
    const child = spawn(program, args, { cwd, env, detached: true, stdio: ['ignore', 'ignore', 'pipe'] });
    await once(child, 'spawn');
    const timeout = new Promise<undefined>((resolve) => {
      timer = setTimeout(resolve, timeoutMs, undefined);
    });
    const ended = await Promise.race([Promise.all([text(child.stderr), once(child, 'exit')]), timeout]);
    if (ended) return trialOf(child.exitCode, child.signalCode, ended[0]);
    child.stderr.destroy();
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
    return { result: 'disturbed', cause: `it did not end within ${formatDuration(timeoutMs)}` };
  } catch (error) {
    const cannotRun = ['ENOENT', 'EACCES', 'EPERM', 'ENOEXEC'].includes(codeOf(error) ?? '');
    return { result: cannotRun ? 'failed' : 'disturbed', cause: messageOf(error) };
  } finally {
    clearTimeout(timer);
  }
}

function trialOf(code: number | null, signal: NodeJS.Signals | null, errors: string): Trial {
  if (code === 0) return { result: 'passed', cause: '' };
  const wasKilled = code === null ? /HUP|INT|KILL|TERM/.test(signal ?? '') : KILLED_FROM_OUTSIDE.includes(code);
  return {
    result: wasKilled || SHORTAGE.test(errors) ? 'disturbed' : 'failed',
    cause: oneLine(errors, 200) || (signal ?? `exit code ${code}`),
  };
}
