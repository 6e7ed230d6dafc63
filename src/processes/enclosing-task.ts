import { lstatSync, readlinkSync } from 'node:fs';
import { codeOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { markReader } from './marks.ts';
import type { ProcessEntry } from './process-table.ts';
import { processTable } from './process-table.ts';
import { isTaskId, ownsScratchRoot, SANDBOXED_TASK, socketOf } from './scratch.ts';
import { isSameSession, recordedSessions, sessionFileNames } from './sessions.ts';

export interface EnclosingTask {
  taskId: string;
  socket: string;
}

/** The live task that this process runs in. If the task's variables were dropped, the sandbox or an ancestor tells. */
export function enclosingTask(env: Environment): EnclosingTask | undefined {
  return liveTask(env.ERRAND_TASK_ID, env.ERRAND_SOCKET) ?? taskBySandboxOrAncestry();
}

function taskBySandboxOrAncestry(): EnclosingTask | undefined {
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

/** Walks up from this process to the first ancestor that is in a task's session or has a task's mark. */
function taskByAncestry(): EnclosingTask | undefined {
  if (sessionFileNames().length === 0) return undefined;
  const ancestry = ancestryOf(process.pid);
  const sessions = recordedSessions(({ pid }) => ancestry.some(({ session }) => session === pid));
  const marksOf = markReader(processTable);
  for (const entry of ancestry) {
    const session = sessions.find(
      (recorded) =>
        recorded.pid === entry.session && isSameSession(recorded, [processTable.read(recorded.pid) ?? entry]),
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

/**
 * A task counts as live while its socket exists. The socket is removed when the task ends, and stays through a crash.
 * An error other than ENOENT may only mean that a sandbox forbids looking at the socket.
 */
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
