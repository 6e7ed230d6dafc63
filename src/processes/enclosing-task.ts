import { lstatSync, readlinkSync } from 'node:fs';
import { codeOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { markReader } from './marks.ts';
import { isTaskId, SANDBOXED_TASK, socketOf } from './scratch.ts';
import { isSameSession, notedSessions } from './sessions.ts';
import { processTable } from './table/index.ts';
import type { ProcessEntry } from './table/types.ts';

export interface EnclosingTask {
  taskId: string;
  socket: string;
}

/** The live task that this process belongs to: by its variables or, if they were dropped, by its ancestry. */
export function enclosingTask(env: Environment): EnclosingTask | undefined {
  return liveTask(env.ERRAND_TASK_ID, env.ERRAND_SOCKET) ?? taskByPosition();
}

function taskByPosition(): EnclosingTask | undefined {
  try {
    const isSandboxed = lstatSync(SANDBOXED_TASK, { throwIfNoEntry: false });
    return isSandboxed ? liveTask(readlinkSync(SANDBOXED_TASK)) : taskByAncestry();
  } catch (error) {
    // Some sandboxes forbid looking at other processes.
    if (codeOf(error) === 'EPERM' || codeOf(error) === 'EACCES') return undefined;
    throw error;
  }
}

function taskByAncestry(): EnclosingTask | undefined {
  if (notedSessions(() => true).length === 0) return undefined;
  const marksOf = markReader(processTable);
  for (let entry = processTable.read(process.pid); entry; entry = parentOf(entry)) {
    const task = liveTask(taskOfSession(entry)) ?? liveTask(marksOf(entry.pid).findLast(isTaskId));
    if (task) return task;
  }
  return undefined;
}

function parentOf({ parent }: ProcessEntry): ProcessEntry | undefined {
  return parent > 0 ? processTable.read(parent) : undefined;
}

function taskOfSession(member: ProcessEntry): string | undefined {
  return notedSessions(({ pid }) => pid === member.session).find((session) => {
    const leader = processTable.read(session.pid);
    return isSameSession(session, [leader ?? member]);
  })?.taskId;
}

/** A task's socket goes when the task ends. It stays through a crash, and a sandbox may merely forbid looking at it. */
function liveTask(taskId: string | undefined, knownSocket?: string): EnclosingTask | undefined {
  if (!taskId || !isTaskId(taskId)) return undefined;
  const socket = knownSocket || socketOf(taskId);
  try {
    lstatSync(socket);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
  }
  return { taskId, socket };
}
