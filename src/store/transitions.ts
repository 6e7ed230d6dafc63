import { advance, mayWrite, type StatusChange, type TaskState } from '../core/lifecycle.ts';
import type { Ending } from '../core/outcome.ts';
import { addNote, type TaskRecord } from '../core/record.ts';
import type { TaskNeeds } from '../core/scheduling.ts';
import { clipMiddle } from '../core/text.ts';
import { totalFigures } from '../core/tries.ts';
import type { Phase } from '../core/views.ts';
import { addControl, takeUndeliveredSteers } from './controls.ts';
import type { Database } from './database.ts';
import { appendEvents } from './events.ts';
import { closeToolActivity, noteOverlaps } from './modified-files.ts';
import { queueNoticesOfEnding } from './notices.ts';
import { catchUpWithPiece } from './piece-of-work.ts';
import { findTask, liveChildrenOf, saveNeeds, saveRecord, type TaskRow } from './tasks.ts';

// The writes that take a task from the queue to its outcome. core/lifecycle.ts decides which of them are allowed.

/** What `errand ps` shows of a running task. */
export interface Activity {
  agent: string;
  phase: Phase;
  step: string | null;
  lastSign: string;
  lastSignAt: number;
  windowMs: number;
}

const LONGEST_ERROR = 8000;

/**
 * Starts a queued task, or takes a running one over from a runner that died. Gives the row with the new attempt's
 * number, or `undefined` if the task is no longer in that state. Read the task's spec and record only after this.
 */
export function beginAttempt(db: Database, id: string, type: 'start' | 'recover', now: number): TaskRow | undefined {
  if (!move(db, id, { type })) return undefined;
  db.run(
    `UPDATE tasks SET phase = 'starting', step = NULL, last_sign = 'its launch', last_sign_at = ?,
       started_at = coalesce(started_at, ?) WHERE id = ?`,
    ...[now, now, id],
  );
  const task = findTask(db, id);
  if (!task?.resumes_id) return task;
  catchUpWithPiece(db, task);
  return findTask(db, id);
}

/** Whether the attempt that holds this row may still write. */
export function isCurrent(db: Database, task: TaskRow): boolean {
  const state = stateOf(db, task.id);
  return state !== undefined && mayWrite(state, task.attempt);
}

export function saveActivity(db: Database, task: TaskRow, activity: Activity, record: TaskRecord): void {
  const { agent, phase, step, lastSign, lastSignAt, windowMs } = activity;
  const { tokens, cost_usd } = totalFigures(record);
  db.run(
    `UPDATE tasks SET agent = ?, phase = ?, step = ?, last_sign = ?, last_sign_at = ?, window_ms = ?,
       input_tokens = ?, output_tokens = ?, cost_usd = ? WHERE seq = ?`,
    ...[agent, phase, db.text(step), db.text(lastSign), Math.round(lastSignAt), Math.round(windowMs)],
    ...[tokens?.input ?? null, tokens?.output ?? null, cost_usd, task.seq],
  );
}

/** Puts a running task back in the queue. Gives its new row, or `undefined` if another attempt holds the task. */
export function requeueTask(db: Database, task: TaskRow, needs: TaskNeeds, record: TaskRecord): TaskRow | undefined {
  if (!move(db, task.id, { type: 'requeue', attempt: task.attempt })) return undefined;
  db.run("UPDATE tasks SET phase = 'queued', step = NULL WHERE seq = ?", task.seq);
  saveNeeds(db, task, needs);
  saveRecord(db, task, record);
  return findTask(db, task.id);
}

/** Stores a task's outcome. Gives false and changes nothing if the task has ended or another attempt holds it. */
export function endTask(db: Database, task: TaskRow, ending: Ending, record: TaskRecord, now: number): boolean {
  const state = move(db, task.id, { type: 'end', attempt: task.attempt, reason: ending.reason });
  if (!state) return false;
  const error = ending.error && clipMiddle(db.text(ending.error) ?? '', LONGEST_ERROR);
  db.run(
    "UPDATE tasks SET phase = 'ended', step = NULL, exit_reason = ?, error = ?, ended_at = ? WHERE seq = ?",
    ...[ending.reason, error, now, task.seq],
  );
  const warnings = [...record.warnings];
  for (const warning of noteOverlaps(db, task, record)) addNote(warnings, warning);
  saveRecord(db, task, { ...record, warnings, missedSteers: takeUndeliveredSteers(db, task.id) });
  appendEvents(db, task, [
    { at: now, event: { type: 'ended', status: state.status, exit_reason: ending.reason, error } },
  ]);
  stopChildren(db, task);
  queueNoticesOfEnding(db, task);
  closeToolActivity(db, task.id, now);
  db.run('DELETE FROM processes WHERE task_id = ?', task.id);
  return true;
}

/** Asks a task's live children to stop, and gives their ids. Each child stops its own children as it ends. */
export function stopChildren(db: Database, task: TaskRow): string[] {
  const live = liveChildrenOf(db, task);
  for (const child of live) addControl(db, child, 'stop', 'stopped because the task that started it ended');
  return live.map((child) => child.id);
}

function move(db: Database, id: string, change: StatusChange): TaskState | undefined {
  const before = stateOf(db, id);
  const after = before && advance(before, change);
  if (after) db.run('UPDATE tasks SET status = ?, attempt = ? WHERE id = ?', after.status, after.attempt, id);
  return after;
}

function stateOf(db: Database, id: string): TaskState | undefined {
  return db.get('SELECT status, attempt FROM tasks WHERE id = ?', id);
}
