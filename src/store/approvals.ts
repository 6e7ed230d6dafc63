import type { Approval, Verdict } from '../core/approval.ts';
import type { ProcessIdentity } from '../core/processes.ts';
import { type Database, LIST } from './database.ts';
import { queueApprovalNotice } from './notices.ts';
import { ancestorsOf, type TaskRow } from './tasks.ts';

// Requests for a person's approval. An attempt adds one, and whoever first stores a verdict decides it.

export interface StoredApproval {
  approval: Approval;
  /** The attempt that asked. No other attempt of the task can use the answer. */
  attempt: number;
  /** The runner's process, which holds the agent's open request in its memory. */
  asker: ProcessIdentity;
  verdict: Verdict | undefined;
}

type Row = Omit<Approval, 'call'> & { call: string; attempt: number; asker: string; verdict: string | null };

const SELECT = `SELECT approvals.id AS approval_id, tasks.id AS task_id, batch_id, goal, agent, approvals.cwd, call,
  asked_by, asked_at, expires_at, approvals.attempt, asker, verdict FROM approvals`;

/** A stop takes a moment to reach a task's runner, and another to pass from a task to its children. */
const IS_STOPPED = `EXISTS (SELECT 1 FROM controls
  WHERE controls.kind = 'stop' AND (controls.task_id = tasks.id OR instr(ancestors, controls.task_id)))`;

export function addApproval(
  db: Database,
  task: TaskRow,
  asker: ProcessIdentity,
  approval: Pick<Approval, 'approval_id' | 'cwd' | 'call' | 'asked_by' | 'asked_at' | 'expires_at'>,
): void {
  const { approval_id, cwd, call, asked_by, asked_at, expires_at } = approval;
  db.run(
    `INSERT INTO approvals (id, task_seq, attempt, asker, cwd, call, asked_by, asked_at, expires_at)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
    // The call is stored as JSON, which keeps every character, even a NUL.
    ...[approval_id, task.seq, task.attempt, JSON.stringify(asker), cwd, db.json(call), db.text(asked_by)],
    ...[asked_at, expires_at],
  );
  queueApprovalNotice(db, task, approval_id);
}

/** The approvals that can still be answered, oldest first. */
export function pendingApprovals(db: Database, now: number): Approval[] {
  const rest = `INDEXED BY open_approvals CROSS JOIN tasks ON tasks.seq = task_seq
    WHERE verdict IS NULL AND expires_at > ?
      AND tasks.attempt = approvals.attempt AND ended_at IS NULL AND NOT ${IS_STOPPED}
    ORDER BY approvals.seq`;
  return selectApprovals(db, rest, now).map(({ approval }) => approval);
}

export function approvalsWithIdPrefix(db: Database, prefix: string, limit: number): StoredApproval[] {
  const rest = 'JOIN tasks ON tasks.seq = task_seq WHERE approvals.id >= ? AND approvals.id < ? LIMIT ?';
  return selectApprovals(db, rest, prefix, `${prefix}~`, limit);
}

export function verdictOf(db: Database, id: string): Verdict | undefined {
  return db.allJson<Verdict>('SELECT verdict AS json FROM approvals WHERE id = ? AND verdict IS NOT NULL', id)[0];
}

/** Stores the verdict unless there is one already, and gives the one that stands. */
export function decideApproval(db: Database, id: string, verdict: Verdict): Verdict {
  db.run('UPDATE approvals SET verdict = ? WHERE id = ? AND verdict IS NULL', db.json(verdict), id);
  return verdictOf(db, id) ?? verdict;
}

/** Whether a stop is on its way to the task or to one of its ancestors. */
export function isBeingStopped(db: Database, task: TaskRow): boolean {
  const sql = `SELECT 1 FROM controls WHERE kind = 'stop' AND task_id IN ${LIST}`;
  return db.get(sql, JSON.stringify([task.id, ...ancestorsOf(task)])) !== undefined;
}

/** An attendant is a process that waits for these tasks on a terminal, and asks there about their approvals. */
export function addAttendant(db: Database, taskIds: string[], process: ProcessIdentity): void {
  const sql = 'INSERT OR IGNORE INTO attendants SELECT value, ? FROM json_each(?)';
  db.run(sql, JSON.stringify(process), JSON.stringify(taskIds));
}

/** The attendants of the task and of its ancestors. Those that have exited are still listed. */
export function attendantsOf(db: Database, task: TaskRow): ProcessIdentity[] {
  const sql = `SELECT DISTINCT process AS json FROM attendants WHERE task_id IN ${LIST}`;
  return db.allJson(sql, JSON.stringify([task.id, ...ancestorsOf(task)]));
}

function selectApprovals(db: Database, rest: string, ...values: (string | number | null)[]): StoredApproval[] {
  return db.all<Row>(`${SELECT} ${rest}`, ...values).map(({ attempt, asker, verdict, ...approval }) => ({
    approval: { ...approval, call: JSON.parse(approval.call) },
    attempt,
    asker: JSON.parse(asker),
    verdict: verdict === null ? undefined : JSON.parse(verdict),
  }));
}
