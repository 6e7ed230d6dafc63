import type { Access } from '../core/access.ts';
import type { ExitReason, Status } from '../core/outcome.ts';
import { newRecord, type TaskRecord } from '../core/record.ts';
import type { QueueEntry, TaskNeeds } from '../core/scheduling.ts';
import { withDefaultSettings } from '../core/settings/values.ts';
import type { TaskKind, TaskSpec } from '../core/task.ts';
import type { Phase } from '../core/views.ts';
import { type Database, LIST } from './database.ts';
import type { SqlValue } from './sqlite.ts';

// A task is stored in three parts: a small row, its spec (what was decided when it was submitted) and its record (what
// is known of its work so far). This file reads and writes them. transitions.ts changes a task's status.

export interface TaskRow {
  /** Counts up in order of submission. */
  seq: number;
  id: string;
  batch_id: string;
  task_index: number;
  parent_id: string | null;
  /** `null` for a task that is itself a root. */
  root_id: string | null;
  /** Ids from the root down to the parent, separated by spaces. */
  ancestors: string;
  /** The task that this one resumes. See `PieceOfWork`. */
  resumes_id: string | null;
  conversation_id: string;
  runner_id: string;
  /** `Needs` as JSON. */
  needs: string;
  kind: TaskKind;
  name: string | null;
  goal: string;
  agent: string;
  project: string | null;
  /** The address of the named agent that does the task, whether it was asked or delegated to. */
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
  /** Whether a caller has been given the task's outcome. */
  fetched: 0 | 1;
}

// Not `*`, because a newer build may add columns while a statement of this build is already prepared.
const COLUMNS = `seq, id, batch_id, task_index, parent_id, root_id, ancestors, resumes_id, conversation_id, runner_id,
  needs, kind, name, goal, agent, project, address, cwd, access, status, attempt, exit_reason, error, phase, step,
  last_sign, last_sign_at, window_ms, input_tokens, output_tokens, cost_usd, created_at, started_at, ended_at, fetched`;

/** For use inside the store only. `rest` is the SQL after `FROM tasks`. */
export function selectTasks(db: Database, rest: string, ...values: SqlValue[]): TaskRow[] {
  return db.all<TaskRow>(`SELECT ${COLUMNS} FROM tasks ${rest}`, ...values);
}

export function findTask(db: Database, id: string): TaskRow | undefined {
  return selectTasks(db, 'WHERE id = ?', id)[0];
}

export function tasksWithIdPrefix(db: Database, prefix: string, limit: number): TaskRow[] {
  return selectTasks(db, 'WHERE id >= ? AND id < ? LIMIT ?', prefix, `${prefix}~`, limit);
}

export function lastTaskOfConversation(db: Database, conversationId: string): TaskRow | undefined {
  return selectTasks(db, 'WHERE conversation_id = ? ORDER BY seq DESC LIMIT 1', conversationId)[0];
}

export function tasksOfBatch(db: Database, batchId: string): TaskRow[] {
  return selectTasks(db, 'WHERE batch_id = ? ORDER BY seq', batchId);
}

/** Every queued or running task, oldest first. */
function selectLiveTasks(db: Database, condition: string, ...values: SqlValue[]): TaskRow[] {
  // Without the hint, SQLite would rather read every past task than sort the few live ones.
  return selectTasks(db, `INDEXED BY live_tasks WHERE ended_at IS NULL AND ${condition} ORDER BY seq`, ...values);
}

export function liveTasks(db: Database): TaskRow[] {
  return selectLiveTasks(db, 'true');
}

export function liveTasksOfConversation(db: Database, conversationId: string): TaskRow[] {
  return selectLiveTasks(db, 'conversation_id = ?', conversationId);
}

/** The live tasks that hold a lock or are queued for one. */
export function liveTasksWithLocks(db: Database): TaskRow[] {
  return selectLiveTasks(db, "needs ->> 'locks' != '[]'");
}

/** A runner's queued and running tasks that were stored after the task with `afterSeq`, oldest first. */
export function liveTasksOfRunner(db: Database, runnerId: string, afterSeq = 0): TaskRow[] {
  return selectLiveTasks(db, 'runner_id = ? AND seq > ?', runnerId, afterSeq);
}

export function runningTasksOfRunner(db: Database, runnerId: string): TaskRow[] {
  return selectLiveTasks(db, "runner_id = ? AND status = 'running'", runnerId);
}

/** Other runners' tasks that can keep this runner's tasks waiting: those that run, and those queued for a lock. */
export function competingTasks(db: Database, runnerId: string): TaskRow[] {
  const competes = "(status = 'running' OR needs ->> 'locks' != '[]')";
  // With `!=`, SQLite would step through this runner's own queue, which may be long.
  return ['<', '>'].flatMap((side) => selectLiveTasks(db, `runner_id ${side} ? AND ${competes}`, runnerId));
}

/** Whether the task is stored and has not ended. */
export function isTaskLive(db: Database, id: string): boolean {
  return db.get('SELECT 1 FROM tasks WHERE id = ? AND ended_at IS NULL', id) !== undefined;
}

export function hasAnyEnded(db: Database, ids: string[]): boolean {
  const sql = `SELECT 1 FROM tasks WHERE id IN ${LIST} AND ended_at IS NOT NULL LIMIT 1`;
  return db.get(sql, JSON.stringify(ids)) !== undefined;
}

/** The task at the top of the tree that `task` is in, which may be `task` itself. */
export function rootOf(db: Database, task: TaskRow): TaskRow {
  return (task.root_id !== null && findTask(db, task.root_id)) || task;
}

export function descendantsOf(db: Database, task: Pick<TaskRow, 'id' | 'root_id'>): TaskRow[] {
  return selectTasks(db, 'WHERE root_id = ? AND instr(ancestors, ?) ORDER BY seq', task.root_id ?? task.id, task.id);
}

export function liveChildrenOf(db: Database, task: Pick<TaskRow, 'id' | 'root_id'>): TaskRow[] {
  return selectTasks(db, 'WHERE root_id = ? AND parent_id = ? AND ended_at IS NULL', task.root_id ?? task.id, task.id);
}

/** How many tasks have been started below the root of the tree that `task` is in. */
export function countTasksInTree(db: Database, task: TaskRow): number {
  const sql = 'SELECT count(*) AS count FROM tasks WHERE root_id = ?';
  return db.get<{ count: number }>(sql, task.root_id ?? task.id)?.count ?? 0;
}

/** The worktrees that a task's ended descendants had. Some of them may have been removed since. */
export function worktreesOfDescendants(db: Database, task: TaskRow): { id: string; path: string }[] {
  return db.all(
    `SELECT id, record ->> '$.worktree.path' AS path FROM tasks JOIN records ON task_seq = seq
     WHERE root_id = ? AND instr(ancestors, ?) AND ended_at IS NOT NULL AND path IS NOT NULL ORDER BY seq`,
    ...[task.root_id ?? task.id, task.id],
  );
}

export function markFetched(db: Database, tasks: TaskRow[]): void {
  db.run(`UPDATE tasks SET fetched = 1 WHERE seq IN ${LIST}`, JSON.stringify(tasks.map((task) => task.seq)));
}

export function ancestorsOf(task: TaskRow): string[] {
  return task.ancestors ? task.ancestors.split(' ') : [];
}

/** The task as admission sees it. */
export function queueEntryOf(task: Pick<TaskRow, 'id' | 'parent_id' | 'needs'>): QueueEntry {
  const needs: TaskNeeds = JSON.parse(task.needs);
  return { ...needs, id: task.id, parentId: task.parent_id };
}

export function saveNeeds(db: Database, task: Pick<TaskRow, 'seq'>, needs: TaskNeeds): void {
  db.run('UPDATE tasks SET needs = ? WHERE seq = ?', JSON.stringify(needs), task.seq);
}

export function specOf(db: Database, task: Pick<TaskRow, 'seq' | 'id'>): TaskSpec {
  const [spec] = db.allJson<TaskSpec>('SELECT spec AS json FROM specs WHERE task_seq = ?', task.seq);
  if (!spec) throw new Error(`The store has no spec for task ${task.id}.`);
  return withDefaultSettings(spec);
}

/** The spec must already be free of secrets. */
export function saveSpec(db: Database, task: Pick<TaskRow, 'seq'>, spec: TaskSpec): void {
  db.run('INSERT OR REPLACE INTO specs (task_seq, spec) VALUES (?, ?)', task.seq, JSON.stringify(spec));
}

/** A task that has no record yet gets an empty one. Pass `spec` if you have it, to save reading it again. */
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
