import type { Listing } from '../core/task.ts';
import type { Workstate } from '../core/views.ts';
import type { Database } from '../store/database.ts';
import { selectTasks, type TaskRow } from '../store/task-rows.ts';

/** A remote agent also works for other machines, so the cluster's word counts where this one has nothing to say. */
export function workstateOf(db: Database, { remoteState, unserved, problem, ...listing }: Listing): Workstate {
  const own = ownWorkstate(db, listing);
  if (problem && own.state !== 'working')
    return { ...own, state: 'failed', kind: null, task_id: null, message: problem };
  return remoteState && (unserved || own.state === 'idle') ? { ...own, ...remoteState, task_id: null } : own;
}

/** How a named agent stands: by what it is doing, or else by how its last task ended. */
function ownWorkstate(db: Database, { address, description }: Listing): Workstate {
  const live = selectTasks(db, 'WHERE address = ? AND ended_at IS NULL ORDER BY seq', address);
  const running = live.filter((task) => task.status === 'running');
  const task =
    running.find(({ kind }) => kind === 'ask') ??
    running[0] ??
    live[0] ??
    selectTasks(db, 'WHERE address = ? ORDER BY ended_at DESC LIMIT 1', address)[0];
  const state = stateOf(task);
  const shown = state === 'idle' ? undefined : task;
  return {
    address,
    description,
    state,
    kind: shown ? (shown.kind === 'ask' ? 'ask' : 'delegate') : null,
    task_id: shown?.id ?? null,
    message: shown?.error ?? null,
    queued: live.length - running.length,
  };
}

function stateOf(task: TaskRow | undefined): Workstate['state'] {
  if (!task || task.exit_reason === 'completed' || task.exit_reason === 'stopped') return 'idle';
  if (task.status === 'queued' || task.phase === 'waiting' || task.exit_reason === 'needs_input') return 'waiting';
  return task.status === 'running' ? 'working' : 'failed';
}
