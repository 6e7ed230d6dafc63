import type { Access } from '../core/access.ts';
import type { Needs, Ticket } from '../core/admission.ts';
import type { ExitReason, Status } from '../core/outcome.ts';
import { newRecord, type TaskRecord } from '../core/record.ts';
import type { TaskKind, TaskSpec } from '../core/task.ts';
import type { Phase } from '../core/views.ts';
import type { Database } from './database.ts';
import type { SqlValue } from './sqlite.ts';

export interface TaskRow {
  seq: number;
  id: string;
  batch_id: string;
  task_index: number;
  parent_id: string | null;
  /** `null` for a task that is itself a root. */
  root_id: string | null;
  /** Ids from the root down to the parent, separated by spaces. */
  ancestors: string;
  conversation_id: string;
  runner_id: string;
  /** `Needs` as JSON. */
  needs: string;
  kind: TaskKind;
  name: string | null;
  goal: string;
  agent: string;
  project: string | null;
  /** The named agent that does it, asked or not. */
  address: string | null;
  cwd: string;
  access: Access;
  status: Status;
  attempt: number;
  exit_reason: ExitReason | null;
  error: string | null;
  phase: Phase;
  step: string | null;
  last_sign: string | null;
  last_sign_at: number | null;
  window_ms: number | null;
  input_tokens: number | null;
  output_tokens: number | null;
  cost_usd: number | null;
  created_at: number;
  started_at: number | null;
  ended_at: number | null;
  fetched: 0 | 1;
}

// Named, because a newer build may add columns under a statement that is already prepared.
const COLUMNS = `seq, id, batch_id, task_index, parent_id, root_id, ancestors, conversation_id, runner_id, needs, kind,
  name, goal, agent, project, address, cwd, access, status, attempt, exit_reason, error, phase, step, last_sign,
  last_sign_at, window_ms, input_tokens, output_tokens, cost_usd, created_at, started_at, ended_at, fetched`;

/** `rest` is the SQL after `FROM tasks`. */
export function selectTasks(db: Database, rest: string, ...values: SqlValue[]): TaskRow[] {
  return db.all<TaskRow>(`SELECT ${COLUMNS} FROM tasks ${rest}`, ...values);
}

export function findTask(db: Database, id: string): TaskRow | undefined {
  return selectTasks(db, 'WHERE id = ?', id)[0];
}

export function tasksOfBatch(db: Database, batchId: string): TaskRow[] {
  return selectTasks(db, 'WHERE batch_id = ? ORDER BY seq', batchId);
}

/** Without the hint, SQLite would rather read every past task than sort the few live ones. */
export function liveTasks(db: Database, condition = 'true', ...values: SqlValue[]): TaskRow[] {
  return selectTasks(db, `INDEXED BY live_tasks WHERE ended_at IS NULL AND ${condition} ORDER BY seq`, ...values);
}

/** A runner's queued and running tasks that were stored after the task with `afterSeq`, oldest first. */
export function liveTasksOfRunner(db: Database, runnerId: string, afterSeq = 0): TaskRow[] {
  return liveTasks(db, 'runner_id = ? AND seq > ?', runnerId, afterSeq);
}

export function runningTasksOfRunner(db: Database, runnerId: string): TaskRow[] {
  return liveTasks(db, "runner_id = ? AND status = 'running'", runnerId);
}

/** Other runners' tasks that can keep this runner's tasks waiting: those that run, and those queued for a lock. */
export function competingTasks(db: Database, runnerId: string): TaskRow[] {
  return liveTasks(db, "runner_id != ? AND (status = 'running' OR needs ->> 'locks' != '[]')", runnerId);
}

/** Whether the task is stored and has not ended. */
export function isTaskLive(db: Database, id: string): boolean {
  return db.get('SELECT 1 FROM tasks WHERE id = ? AND ended_at IS NULL', id) !== undefined;
}

export function descendantsOf(db: Database, task: Pick<TaskRow, 'id' | 'root_id'>): TaskRow[] {
  return selectTasks(db, 'WHERE root_id = ? AND instr(ancestors, ?) ORDER BY seq', task.root_id ?? task.id, task.id);
}

/** The newest task in the chain of resumes that starts at this one. */
export function latestResume(db: Database, task: TaskRow): TaskRow {
  const [next] = selectTasks(db, 'WHERE resumes_id = ? ORDER BY seq DESC LIMIT 1', task.id);
  return next ? latestResume(db, next) : task;
}

export function ancestorsOf(task: TaskRow): string[] {
  return task.ancestors ? task.ancestors.split(' ') : [];
}

export function ticketOf(task: Pick<TaskRow, 'id' | 'parent_id' | 'needs'>): Ticket {
  const needs: Needs = JSON.parse(task.needs);
  return { ...needs, id: task.id, parentId: task.parent_id };
}

export function specOf(db: Database, task: Pick<TaskRow, 'seq' | 'id'>): TaskSpec {
  const [spec] = db.allJson<TaskSpec>('SELECT spec AS json FROM specs WHERE task_seq = ?', task.seq);
  if (!spec) throw new Error(`The store has no spec for task ${task.id}.`);
  return spec;
}

export function recordOf(db: Database, task: Pick<TaskRow, 'seq' | 'id'>, spec?: TaskSpec): TaskRecord {
  const [record] = db.allJson<TaskRecord>('SELECT record AS json FROM records WHERE task_seq = ?', task.seq);
  return record ?? newRecord(spec ?? specOf(db, task));
}

export function saveRecord(db: Database, task: Pick<TaskRow, 'seq'>, record: TaskRecord): void {
  // A worktree's paths stay exact, even if one of them happens to contain a secret's text.
  const json = record.worktree
    ? JSON.stringify({ ...JSON.parse(db.json(record)), worktree: record.worktree })
    : db.json(record);
  db.run('INSERT OR REPLACE INTO records (task_seq, record) VALUES (?, ?)', task.seq, json);
}
