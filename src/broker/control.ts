import { ErrandError } from '../core/errors.ts';
import { agentOf } from '../core/record.ts';
import type { Caller } from '../core/task.ts';
import { shortId } from '../core/text.ts';
import { addControl } from '../store/controls.ts';
import type { Store } from '../store/store.ts';
import { liveTasks, recordOf, specOf, type TaskRow } from '../store/tasks.ts';
import { canControl, requireControl, resolveId, resolveIds } from './scope.ts';

const LONGEST_STEER_BYTES = 2 * 1024 * 1024;

/** Stores a steer for each live task that `id` names. The task's runner delivers it. */
export function steerTasks(store: Store, caller: Caller, id: string, text: string): Promise<{ task_ids: string[] }> {
  const { db } = store;
  return storeControls(store, 'steer', text, () => {
    if (typeof text !== 'string' || text.trim() === '')
      throw new ErrandError('invalid_input', 'A steer needs some text.');
    if (Buffer.byteLength(text) > LONGEST_STEER_BYTES)
      throw new ErrandError('limit_exceeded', 'A steer may be 2 MB at most.');
    const { tasks } = resolveId(db, caller, id);
    const live = tasks.filter((task) => task.ended_at === null);
    if (live.length === 0) {
      const ended =
        tasks.length === 1
          ? `Task ${shortId(tasks[0].id)} has ended (${tasks[0].status})`
          : 'All of its tasks have ended';
      throw new ErrandError('wrong_state', `${ended}, so there is nothing to steer. Use resume to go on with it.`);
    }
    requireControl(caller, live);
    for (const task of live) {
      const agent = agentOf(specOf(db, task), recordOf(db, task));
      if (agent.can.steer) continue;
      const instead = agent.can.resume ? 'resume it with your text' : 'delegate it again';
      throw new ErrandError(
        'unsupported',
        `${agent.name} cannot be steered while it works. Stop task ${shortId(task.id)} and ${instead}.`,
      );
    }
    return live;
  });
}

/** Stores a stop for each live task that `ids` name. The task's runner carries it out. */
export function stopTasks(store: Store, caller: Caller, ids: string[] | 'all'): Promise<{ task_ids: string[] }> {
  const { db } = store;
  return storeControls(store, 'stop', `stopped by ${describeCaller(caller)}`, () => {
    if (ids === 'all') return liveTasks(db).filter((task) => canControl(caller, task));
    const live = resolveIds(db, caller, ids).filter((task) => task.ended_at === null);
    requireControl(caller, live);
    return live;
  });
}

function describeCaller(caller: Caller): string {
  if (caller.task) return `task ${shortId(caller.task.id)}`;
  return caller.kind === 'agent' ? 'the calling agent' : 'the user';
}

/** `choose` runs in the same transaction, so a control is never stored for a task that has ended. */
function storeControls(store: Store, kind: 'steer' | 'stop', text: string, choose: () => TaskRow[]) {
  const add = () => {
    const tasks = choose();
    for (const task of tasks) addControl(store.db, task, kind, text);
    return { task_ids: tasks.map((task) => task.id) };
  };
  return store.write(add, { notify: true });
}
