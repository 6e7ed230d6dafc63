import { ErrandError } from '../core/errors.ts';
import type { Caller } from '../core/task.ts';
import { shortId } from '../core/text.ts';
import { findWaitCycle } from '../core/wait-cycle.ts';
import type { NewTask } from '../store/batches.ts';
import type { Database } from '../store/database.ts';
import { findTask, liveTasks, type TaskRow, ticketOf } from '../store/task-rows.ts';

/** The calling task's row, if the caller is a task and may start `count` more. */
export function admissibleParent(db: Database, { task }: Caller, count: number): TaskRow | undefined {
  if (!task) return undefined;
  const parent = findTask(db, task.id);
  if (parent?.status !== 'running' || parent.phase === 'ending') {
    throw new ErrandError('wrong_state', 'This task has ended, so it can start no more work.');
  }
  const limit = task.spec.settings.max_tree_tasks;
  const started =
    db.get<{ count: number }>('SELECT count(*) AS count FROM tasks WHERE root_id = ?', parent.root_id ?? parent.id)
      ?.count ?? 0;
  if (started + count > limit) {
    throw new ErrandError(
      'limit_exceeded',
      `${count} more tasks would pass max_tree_tasks (${limit}; ${started} already started). Start fewer, or do the work yourself.`,
    );
  }
  return parent;
}

/** Refuses a child that its parent would wait for in vain, because the child must itself wait for the parent. */
export function refuseCycle(db: Database, parent: TaskRow, { needs, spec }: NewTask): void {
  if (needs.locks.length === 0) return;
  const live = liveTasks(db).map((task) => ({ ...ticketOf(task), running: task.status === 'running', task }));
  const cycle = findWaitCycle(live, parent.id, needs.locks);
  if (!cycle) return;
  const names = cycle
    .filter(({ running }) => running)
    .map(({ task }) => (task.kind === 'ask' && task.address) || `task ${shortId(task.id)}`);
  const path = [...names, spec.ask?.address ?? names[0]].join(' → ');
  throw new ErrandError(
    'cycle',
    `This would close a cycle of waits: ${path}. If you need an answer from there, end your turn with a line that starts "QUESTION:" instead.`,
  );
}
