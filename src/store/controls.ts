import type { Database } from './database.ts';
import type { TaskRow } from './tasks.ts';

/** A stop or a steer on its way to a task's runner. It stays until it is delivered or the task ends. */
export interface Control {
  seq: number;
  task_id: string;
  kind: 'stop' | 'steer';
  /** The text of a steer. For a stop, the task's `error`, which says who stopped it. */
  text: string;
}

export function addControl(db: Database, task: TaskRow, kind: Control['kind'], text: string): void {
  const values = [task.id, task.runner_id, kind, db.text(text)];
  db.run('INSERT INTO controls (task_id, runner_id, kind, text) VALUES (?, ?, ?, ?)', ...values);
}

/** The controls for a runner's tasks whose `seq` is greater than `after`, oldest first. */
export function controlsFor(db: Database, runnerId: string, after: number): Control[] {
  const sql = 'SELECT seq, task_id, kind, text FROM controls WHERE seq > ? AND runner_id = ? ORDER BY seq';
  return db.all(sql, after, runnerId);
}

/** The steers that a task's agent has not yet taken, oldest first. */
export function pendingSteers(db: Database, taskId: string): string[] {
  const sql = "SELECT text FROM controls WHERE task_id = ? AND kind = 'steer' ORDER BY seq";
  return db.all<Pick<Control, 'text'>>(sql, taskId).map(({ text }) => text);
}

export function removeControl(db: Database, control: Control): void {
  db.run('DELETE FROM controls WHERE seq = ?', control.seq);
}

/** Removes a task's controls, and gives the steers among them. */
export function takeUndeliveredSteers(db: Database, taskId: string): string[] {
  return db
    .all<Control>('DELETE FROM controls WHERE task_id = ? RETURNING seq, kind, text', taskId)
    .filter((control) => control.kind === 'steer')
    .sort((a, b) => a.seq - b.seq)
    .map((control) => control.text);
}
