import type { TaskRecord } from '../core/record.ts';
import { attachmentsOf } from './attachments.ts';
import type { Database } from './database.ts';
import { resumesOf } from './piece-of-work.ts';
import { descendantsOf, lastTaskOfConversation, markFetched, recordOf, type TaskRow } from './tasks.ts';

// What the store holds of a task's try, beside its record.

/** The descendants of the try that `record` describes, without those of the tries before it. */
export function descendantsOfTry(db: Database, task: TaskRow, record: Readonly<TaskRecord>): TaskRow[] {
  return descendantsOf(db, task).filter(({ id }) => !record.discardedSubtasks?.includes(id));
}

/** Whether somebody outside the task has gone on with one of these subtasks: by an attach, a resume or an answer. */
export function isAnyTakenOver(db: Database, subtasks: TaskRow[]): boolean {
  const isOutside = (task: TaskRow) => !subtasks.some(({ id }) => id === task.id);
  const isContinued = (subtask: TaskRow) => {
    if (resumesOf(db, subtask).some(isOutside)) return true;
    const last = lastTaskOfConversation(db, subtask.conversation_id);
    return last !== undefined && isOutside(last) && recordOf(db, last).answers === subtask.id;
  };
  return attachmentsOf(db, subtasks).size > 0 || subtasks.some(isContinued);
}

/** Deletes what would lead a task's next try back to the last. The transcript and the subtasks' outcomes stay. */
export function forgetTry(db: Database, task: TaskRow): void {
  for (const table of ['journal', 'sessions']) {
    db.run(`DELETE FROM ${table} WHERE conversation_id = ?`, task.conversation_id);
  }
  db.run('DELETE FROM footprints WHERE task_id = ?', task.id);
  // The next try may make the very same call to delegate, which must then start new work.
  db.run('UPDATE batches SET key = NULL, fingerprint = NULL WHERE caller_id = ?', task.id);
  markFetched(db, descendantsOf(db, task));
}
