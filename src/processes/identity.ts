import { codeOf, ErrandError } from '../core/errors.ts';
import type { ProcessIdentity } from '../core/processes.ts';
import type { ProcessEntry } from './process-table.ts';
import { processTable } from './process-table.ts';

let own: ProcessIdentity | undefined;

/** The live process that has this pid now. A zombie counts as dead. */
export function identify(pid: number): ProcessIdentity | undefined {
  const entry = processTable.read(pid);
  return entry && !entry.zombie ? identityOf(entry) : undefined;
}

/** Undefined if the process is gone, or if a sandbox forbids looking. Seatbelt does not run `ps`, which is setuid. */
export function visibleStartTime(pid: number): string | undefined {
  try {
    return identify(pid)?.startTime;
  } catch (error) {
    if (codeOf(error) === 'EPERM' || codeOf(error) === 'EACCES') return undefined;
    throw error;
  }
}

export function ownIdentity(): ProcessIdentity {
  own ??= identify(process.pid);
  if (!own) throw new ErrandError('unsupported', 'errand cannot see its own process. On Linux, mount /proc.');
  return own;
}

export function isAlive({ bootId, pid, startTime }: ProcessIdentity): boolean {
  const current = identify(pid);
  return current?.startTime === startTime && current.bootId === bootId;
}

/** False once the process has exited, has been put in the background, or has lost its terminal. */
export function isInForeground(identity: ProcessIdentity): boolean {
  return processTable.read(identity.pid)?.foreground === true && isAlive(identity);
}

/** Signals exactly that process, never a later one with its pid. Returns false if it is gone or is another user's. */
export function signalProcess(identity: ProcessIdentity, signal: NodeJS.Signals): boolean {
  if (!isAlive(identity)) return false;
  try {
    return process.kill(identity.pid, signal);
  } catch (error) {
    if (codeOf(error) === 'ESRCH' || codeOf(error) === 'EPERM') return false;
    throw error;
  }
}

export function identityOf({ pid, startTime }: ProcessEntry): ProcessIdentity {
  return { bootId: processTable.bootId(), pid, startTime };
}

/** A key that is unique among the processes of one boot. */
export function keyOf({ pid, startTime }: { pid: number; startTime: string }): string {
  return `${pid}.${startTime}`;
}
