import { lstatSync, readlinkSync } from 'node:fs';
import { codeOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { markReader } from './marks.ts';
import { isTaskId, ownsScratchRoot, SANDBOXED_TASK, socketOf } from './scratch.ts';
import { isSameSession, notedSessions, noteNames } from './sessions.ts';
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
  if (!ownsScratchRoot()) return undefined;
  try {
    const isSandboxed = lstatSync(SANDBOXED_TASK, { throwIfNoEntry: false });
    return isSandboxed ? liveTask(readlinkSync(SANDBOXED_TASK)) : taskByAncestry();
  } catch (error) {
    // Some sandboxes forbid looking at other processes.
    if (codeOf(error) === 'EPERM' || codeOf(error) === 'EACCES') return undefined;
    throw error;
  }
}

/** The nearest process, from this one up, that is in a task's session or bears its mark decides. */
function taskByAncestry(): EnclosingTask | undefined {
  if (noteNames().length === 0) return undefined;
  const ancestry = ancestryOf(process.pid);
  const sessions = notedSessions(({ pid }) => ancestry.some(({ session }) => session === pid));
  const marksOf = markReader(processTable);
  for (const entry of ancestry) {
    const session = sessions.find(
      (noted) => noted.pid === entry.session && isSameSession(noted, [processTable.read(noted.pid) ?? entry]),
    );
    const task = liveTask(session?.taskId) ?? liveTask(marksOf(entry.pid).findLast(isTaskId));
    if (task) return task;
  }
  return undefined;
}

function ancestryOf(pid: number): ProcessEntry[] {
  const entry = pid > 0 ? processTable.read(pid) : undefined;
  return entry ? [entry, ...ancestryOf(entry.parent)] : [];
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
