import { join } from 'node:path';
import type { RunnerRef } from '../core/launcher.ts';
import type { ProcessIdentity } from '../core/processes.ts';
import { type Database, LIST } from './database.ts';

export interface RunnerRow extends RunnerRef {
  process: ProcessIdentity | null;
  /** The entry point that started the runner will send it no more work. */
  released: boolean;
}

/** A runner's stderr. Its modification time is the runner's heartbeat, which needs neither disk space nor a lock. */
export function runnerLog(home: string, runnerId: string): string {
  return join(home, 'runners', `${runnerId}.log`);
}

/** Makes sure that the runner has a row, before tasks are stored for it. False if it has closed and takes no work. */
export function registerRunner(db: Database, { id, keeper }: RunnerRef): boolean {
  const sql = `INSERT INTO runners (id, keeper) VALUES (?, ?)
    ON CONFLICT DO UPDATE SET keeper = excluded.keeper WHERE closed_at IS NULL`;
  return db.run(sql, id, keeper && JSON.stringify(keeper)) > 0;
}

/**
 * Records which process now acts as this runner. Gives the number of times that the runner has crashed since a task
 * last finished a step, or `undefined` if the runner has closed.
 */
export function claimRunner(db: Database, id: string, process: ProcessIdentity): number | undefined {
  const sql = `INSERT INTO runners (id, process) VALUES (?, ?)
    ON CONFLICT DO UPDATE SET crashes = crashes + (process IS NOT NULL), process = excluded.process WHERE closed_at IS NULL
    RETURNING crashes`;
  return db.get<{ crashes: number }>(sql, id, JSON.stringify(process))?.crashes;
}

export function resetCrashCount(db: Database, id: string): void {
  db.run('UPDATE runners SET crashes = 0 WHERE id = ?', id);
}

export function releaseRunner(db: Database, id: string): void {
  db.run('INSERT INTO runners (id, released) VALUES (?, 1) ON CONFLICT DO UPDATE SET released = 1', id);
}

/** Closes a runner unless it has live tasks. After that, no task can be recorded for it. */
export function closeIdleRunner(db: Database, id: string, now: number): boolean {
  if (db.get('SELECT 1 FROM tasks WHERE runner_id = ? AND ended_at IS NULL LIMIT 1', id)) return false;
  db.run('UPDATE runners SET closed_at = ? WHERE id = ?', now, id);
  return true;
}

export function openRunners(db: Database): RunnerRow[] {
  return db
    .all<{ id: string; keeper: string | null; process: string | null; released: number }>(
      'SELECT id, keeper, process, released FROM runners INDEXED BY open_runners WHERE closed_at IS NULL',
    )
    .map((row) => ({
      id: row.id,
      keeper: JSON.parse(row.keeper ?? 'null'),
      process: JSON.parse(row.process ?? 'null'),
      released: row.released === 1,
    }));
}

/** Remembers a process that a task started, so that it can be ended even if the task's runner dies. */
export function recordProcess(db: Database, taskId: string, identity: ProcessIdentity): void {
  db.run('INSERT OR IGNORE INTO processes (task_id, identity) VALUES (?, ?)', taskId, JSON.stringify(identity));
}

export function processesOf(db: Database, taskIds: string[]): ProcessIdentity[] {
  return db.allJson(`SELECT identity AS json FROM processes WHERE task_id IN ${LIST}`, JSON.stringify(taskIds));
}
