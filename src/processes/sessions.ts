import type { ChildProcess } from 'node:child_process';
import { existsSync, readdirSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ProcessIdentity } from '../core/processes.ts';
import { keyOf } from './identity.ts';
import { makePrivateFolder, ownsScratchRoot, SCRATCH_ROOT } from './scratch.ts';
import type { ProcessEntry } from './table/types.ts';

/**
 * The session of a spawned process. Its id is that process's pid, which a stranger may get once the session is empty.
 * No process can join an existing session, so a member that started while the id was still ours proves that it still is.
 */
export interface Session {
  taskId: string;
  pid: number;
  startTime: string;
  /** Epoch milliseconds. A lease, renewed for as long as the first process is seen to live. */
  ownedUntil: number;
}

/** An empty file for each session. Its name says whose it is, and its modification time is `ownedUntil`. */
const SESSION_NOTES = join(SCRATCH_ROOT, '.sessions');

const RENEW_EVERY_MS = 10_000;
/** Covers the imprecision of start times. Pids do not come round again this fast. */
const SLACK_MS = 2000;

/** Leaves a note of the child's session for other processes, and keeps it true until the child exits. */
export function noteSession(taskId: string, { pid, startTime }: ProcessIdentity, child: ChildProcess): Session {
  const session = { taskId, pid, startTime, ownedUntil: 0 };
  makePrivateFolder(SESSION_NOTES);
  writeFileSync(noteOf(session), '');
  extendLease(session, RENEW_EVERY_MS);
  const renewal = setInterval(extendLease, RENEW_EVERY_MS, session, RENEW_EVERY_MS).unref();
  child.once('exit', () => {
    clearInterval(renewal);
    extendLease(session, 0);
  });
  return session;
}

export function notedSessions(wanted: (session: Omit<Session, 'ownedUntil'>) => boolean): Session[] {
  return noteNames().flatMap((name) => {
    const [taskId = '', pid, startTime = ''] = name.split('.');
    const session = { taskId, pid: Number(pid), startTime };
    const note = wanted(session) && statSync(join(SESSION_NOTES, name), { throwIfNoEntry: false });
    return note ? { ...session, ownedUntil: note.mtimeMs } : [];
  });
}

export function noteNames(): string[] {
  return ownsScratchRoot() && existsSync(SESSION_NOTES) ? readdirSync(SESSION_NOTES) : [];
}

export function forgetSessions(sessions: Session[]): void {
  for (const session of sessions) rmSync(noteOf(session), { force: true });
}

/** Whether `members`, the processes that have this session's id now, are of this session and not of a later one. */
export function isSameSession(session: Session, members: ProcessEntry[]): boolean {
  const leader = members.find(({ pid }) => pid === session.pid);
  if (leader) return leader.startTime === session.startTime;
  return members.some(
    ({ startTime, startedAt }) => Number(startTime) >= Number(session.startTime) && startedAt <= session.ownedUntil,
  );
}

function noteOf(session: Session): string {
  return join(SESSION_NOTES, `${session.taskId}.${keyOf(session)}`);
}

function extendLease(session: Session, ms: number): void {
  session.ownedUntil = Date.now() + ms + SLACK_MS;
  try {
    utimesSync(noteOf(session), new Date(), new Date(session.ownedUntil));
  } catch {
    // The note went with its task.
  }
}
