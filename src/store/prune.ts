import { existsSync, rmSync } from 'node:fs';
import { type Database, LIST } from './database.ts';
import { runnerLog } from './runners.ts';
import type { Store } from './store.ts';
import { descendantsOf, recordOf, type TaskRow, tasksOfBatch } from './task-rows.ts';

export interface Retention {
  maxAgeMs: number;
  maxBytes: number;
}

/** Few enough that other writers never wait long. */
const BATCHES_PER_COMMIT = 100;
const DAY_MS = 86_400_000;

/**
 * Removes top-level batches, oldest first and each with its descendants, that are too old or make the store too big.
 * A batch stays while any of it is live, unfetched or has a worktree; a named agent's conversation always does.
 */
export async function prune(store: Store, { maxAgeMs, maxBytes }: Retention) {
  const { db } = store;
  const now = Date.now();
  const candidates = db.all<{ id: string; ended_at: number }>(
    `SELECT batch_id AS id, max(ended_at) AS ended_at FROM tasks WHERE parent_id IS NULL
     GROUP BY batch_id HAVING min(fetched) = 1 ORDER BY 2`,
  );
  const isDue = (batch: { ended_at: number }) => batch.ended_at <= now - maxAgeMs || usedBytes(db) > maxBytes;
  let removed = 0;
  for (let start = 0; start < candidates.length; start += BATCHES_PER_COMMIT) {
    const batches = candidates.slice(start, start + BATCHES_PER_COMMIT);
    removed += await store.write(() =>
      batches.reduce((sum, batch) => sum + (isDue(batch) ? removeBatch(db, batch.id) : 0), 0),
    );
  }
  const runners = await store.write(() => removeLeftovers(db, now, maxAgeMs));
  for (const { id } of runners) rmSync(runnerLog(store.home, id), { force: true });
  return { tasks_removed: removed, bytes: usedBytes(db) };
}

/** True at most once a day for each store, so that runners prune on their own without all doing so. */
export function claimDailyPrune(db: Database, now: number): boolean {
  const sql =
    "INSERT INTO meta VALUES ('pruned_at', ?) ON CONFLICT DO UPDATE SET value = excluded.value WHERE value < ?";
  return db.run(sql, now, now - DAY_MS) > 0;
}

function removeBatch(db: Database, batchId: string): number {
  const tasks = tasksOfBatch(db, batchId).flatMap((task) => [task, ...descendantsOf(db, task)]);
  if (tasks.some((task) => task.ended_at === null || hasWorktree(db, task))) return 0;
  const listOf = (column: keyof TaskRow) => JSON.stringify(tasks.map((task) => task[column]));
  for (const table of ['specs', 'records', 'events'])
    db.run(`DELETE FROM ${table} WHERE task_seq IN ${LIST}`, listOf('seq'));
  db.run(`DELETE FROM footprints WHERE task_id IN ${LIST}`, listOf('id'));
  db.run(`DELETE FROM batches WHERE id IN ${LIST}`, listOf('batch_id'));
  db.run(`DELETE FROM tasks WHERE seq IN ${LIST}`, listOf('seq'));
  for (const table of ['journal', 'sessions']) {
    db.run(
      `DELETE FROM ${table} WHERE conversation_id IN ${LIST}
         AND conversation_id NOT IN (SELECT conversation_id FROM named_conversations)
         AND NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.conversation_id = ${table}.conversation_id)`,
      listOf('conversation_id'),
    );
  }
  return tasks.length;
}

function hasWorktree(db: Database, task: TaskRow): boolean {
  const { worktree } = recordOf(db, task);
  return worktree !== undefined && existsSync(worktree.path);
}

function removeLeftovers(db: Database, now: number, maxAgeMs: number): { id: string }[] {
  db.run('DELETE FROM modified_files WHERE task_seq NOT IN (SELECT seq FROM tasks)');
  db.run('DELETE FROM exhausted_quotas WHERE resets_at < ?', now);
  // A front door learns from its runner's row that the runner has closed, so that row outlives any short retention.
  const runners = db.all<{ id: string }>(
    'DELETE FROM runners WHERE closed_at < ? RETURNING id',
    now - Math.max(maxAgeMs, DAY_MS),
  );
  db.connection.exec('PRAGMA incremental_vacuum');
  return runners;
}

function usedBytes(db: Database): number {
  const sql = `SELECT (page_count - freelist_count) * page_size AS bytes
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size`;
  return db.get<{ bytes: number }>(sql)?.bytes ?? 0;
}
