import type { ProcessIdentity } from '../core/processes.ts';
import { type Database, LIST } from './database.ts';
import { latestTaskOfPiece, PieceOfWork } from './piece-of-work.ts';
import { isTaskLive, rootOf, type TaskRow } from './tasks.ts';

// A notice is something that `notify` has yet to tell the person. It is queued in the same write as its cause, so a
// crash cannot lose it, and it is taken off the queue as it is sent, so it is sent once.

export interface Notice {
  /** With `item`, the task's piece of work may have come to wait in the inbox. With `done`, the task's batch has ended. */
  kind: 'item' | 'approval' | 'done';
  task_id: string;
  approval_id: string | null;
  /** The value of `notify`. */
  command: string;
  /** Whether a process was recorded as waiting for the task's batch. That process may have been killed. */
  was_awaited: 0 | 1;
}

/** A task's descendants use its `notify`, whatever their own projects say. */
function notifyCommandOf(db: Database, task: TaskRow): string | undefined {
  // Work from another machine is that machine's to report.
  const sql = `SELECT spec ->> '$.settings.notify' AS command FROM specs
    WHERE task_seq = coalesce((SELECT seq FROM tasks WHERE id = ?), ?) AND instr(spec, '"notify":"')
      AND json_valid(spec) AND json_type(spec, '$.settings.notify') = 'text' AND spec -> '$.projects' IS NULL`;
  return db.get<{ command: string }>(sql, task.root_id, task.seq)?.command;
}

/** Call this in the write that ends the task. */
export function queueNoticesOfEnding(db: Database, task: TaskRow): void {
  // An item names its piece's latest task, which may be a resume that was stopped while it was queued behind this one.
  const latest = latestTaskOfPiece(db, task);
  if (!isTaskLive(db, latest.id)) queueItemNotice(db, { ...latest, runner_id: task.runner_id });
  if (task.root_id !== null) return;
  const hasLiveTasks = db.get('SELECT 1 FROM tasks WHERE batch_id = ? AND ended_at IS NULL LIMIT 1', task.batch_id);
  if (!hasLiveTasks) queue(db, task, 'done', task.runner_id);
}

/** The inbox hides a subagent's work while its lead may still take it. Until then, its notice belongs to no runner. */
export function queueItemNotice(db: Database, task: TaskRow): void {
  if (!queue(db, task, 'item', null)) return;
  const lead = PieceOfWork.containing(db, rootOf(db, task));
  if (isTaskLive(db, lead.latest.id)) return;
  db.run(
    `UPDATE notices SET runner_id = ? WHERE runner_id IS NULL
       AND (SELECT coalesce(root_id, id) FROM tasks WHERE seq = task_seq) IN ${LIST}`,
    ...[task.runner_id, JSON.stringify(lead.taskIds)],
  );
}

export function queueApprovalNotice(db: Database, task: TaskRow, approvalId: string): void {
  queue(db, task, 'approval', task.runner_id, approvalId);
}

/** Gives false, and queues nothing, if the task has no `notify`. */
function queue(db: Database, task: TaskRow, kind: Notice['kind'], runnerId: string | null, approvalId?: string) {
  const command = notifyCommandOf(db, task);
  if (!command) return false;
  db.run(
    `INSERT OR REPLACE INTO notices (task_seq, kind, approval_id, command, runner_id, was_awaited)
     VALUES (?, ?, ?, ?, ?, EXISTS (SELECT 1 FROM waiters WHERE batch_id = ?))`,
    ...[task.seq, kind, approvalId ?? null, command, runnerId, task.batch_id],
  );
  return true;
}

/** A runner sends its own notices, in its caller's environment. Without a runner, these are those of closed runners. */
const IS_DUE = `runner_id IS NOT NULL
  AND coalesce(runner_id = ?, NOT EXISTS (SELECT 1 FROM runners WHERE id = runner_id AND closed_at IS NULL))`;

export function hasDueNotice(db: Database, runnerId: string | undefined): boolean {
  return db.get(`SELECT 1 FROM notices WHERE ${IS_DUE} LIMIT 1`, runnerId ?? null) !== undefined;
}

/** Takes the oldest due notice off the queue. Approvals go first, since a task waits for each of them. */
export function takeDueNotice(db: Database, runnerId: string | undefined): Notice | undefined {
  return db.get(
    `DELETE FROM notices WHERE seq = (SELECT seq FROM notices WHERE ${IS_DUE} ORDER BY kind != 'approval', seq LIMIT 1)
     RETURNING kind, (SELECT id FROM tasks WHERE tasks.seq = task_seq) AS task_id, approval_id, command, was_awaited`,
    runnerId ?? null,
  );
}

/** The batches among these tasks whose end `notify` would report, so that a wait for them is worth recording. */
export function batchesToReport(db: Database, tasks: TaskRow[]): string[] {
  const live = tasks.filter((task) => task.ended_at === null && task.root_id === null);
  const oneOfEach = new Map(live.map((task) => [task.batch_id, task]));
  return [...oneOfEach].flatMap(([batchId, task]) => (notifyCommandOf(db, task) ? [batchId] : []));
}

/** Records that a process waits for these batches, and gives the rows to remove when the wait ends. */
export function addWaiter(db: Database, batchIds: string[], process: ProcessIdentity): number[] {
  const sql = `INSERT INTO waiters (batch_id, process) SELECT value, ? FROM json_each(?) RETURNING seq`;
  return db.all<{ seq: number }>(sql, JSON.stringify(process), JSON.stringify(batchIds)).map(({ seq }) => seq);
}

export function removeWaiter(db: Database, rows: number[]): void {
  db.run(`DELETE FROM waiters WHERE seq IN ${LIST}`, JSON.stringify(rows));
}

export function waitersOf(db: Database, batchId: string): ProcessIdentity[] {
  return db.allJson('SELECT process AS json FROM waiters WHERE batch_id = ?', batchId);
}
