import type { ChildProcess } from 'node:child_process';
import { existsSync, readdirSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ProcessIdentity } from '../core/processes.ts';
import { keyOf } from './identity.ts';
import type { ProcessEntry } from './process-table.ts';
import { makePrivateFolder, ownsScratchRoot, SCRATCH_ROOT } from './scratch.ts';

/**
 * The operating system's session that a spawned process leads. The session's id is that process's pid, which an
 * unrelated process may get once the session is empty. No process can join a session from outside. So if any member
 * started while the id was known to be the task's, the session is still the task's.
 */
export interface Session {
  taskId: string;
  pid: number;
  startTime: string;
  /**
   * Until when the id is known to be the task's, in epoch milliseconds. It is extended while the first process
   * lives.
   */
  ownedUntil: number;
}

/**
 * Holds an empty file for each session. The name gives the task and the process, and the modification time is
 * `ownedUntil`.
 */
const SESSIONS_FOLDER = join(SCRATCH_ROOT, '.sessions');

const RENEW_EVERY_MS = 10_000;
/** Allows for the imprecision of start times. The system does not reuse a pid this quickly. */
const SLACK_MS = 2000;

/**
 * Records the child's session in a file for other errand processes, and keeps the file up to date until the
 * child exits.
 */
export function recordSession(taskId: string, { pid, startTime }: ProcessIdentity, child: ChildProcess): Session {
  const session = { taskId, pid, startTime, ownedUntil: 0 };
  makePrivateFolder(SESSIONS_FOLDER);
  writeFileSync(sessionFile(session), '');
  extendOwnership(session, RENEW_EVERY_MS);
  const renewal = setInterval(extendOwnership, RENEW_EVERY_MS, session, RENEW_EVERY_MS).unref();
  child.once('exit', () => {
    clearInterval(renewal);
    extendOwnership(session, 0);
  });
  return session;
}

export function recordedSessions(wanted: (session: Omit<Session, 'ownedUntil'>) => boolean): Session[] {
  return sessionFileNames().flatMap((name) => {
    const [taskId = '', pid, startTime = ''] = name.split('.');
    const session = { taskId, pid: Number(pid), startTime };
    const stats = wanted(session) && statSync(join(SESSIONS_FOLDER, name), { throwIfNoEntry: false });
    return stats ? { ...session, ownedUntil: stats.mtimeMs } : [];
  });
}

export function sessionFileNames(): string[] {
  return ownsScratchRoot() && existsSync(SESSIONS_FOLDER) ? readdirSync(SESSIONS_FOLDER) : [];
}

export function forgetSessions(sessions: Session[]): void {
  for (const session of sessions) rmSync(sessionFile(session), { force: true });
}

/** Whether `members`, the processes that have this session's id now, belong to this session and not to a later one. */
export function isSameSession(session: Session, members: ProcessEntry[]): boolean {
  const leader = members.find(({ pid }) => pid === session.pid);
  if (leader) return leader.startTime === session.startTime;
  return members.some(
    ({ startTime, startedAt }) => Number(startTime) >= Number(session.startTime) && startedAt <= session.ownedUntil,
  );
}

function sessionFile(session: Session): string {
  return join(SESSIONS_FOLDER, `${session.taskId}.${keyOf(session)}`);
}

function extendOwnership(session: Session, ms: number): void {
  session.ownedUntil = Date.now() + ms + SLACK_MS;
  try {
    utimesSync(sessionFile(session), new Date(), new Date(session.ownedUntil));
  } catch {
    // The task has ended, and the file was removed.
  }
}
