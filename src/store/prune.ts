import { existsSync, lstatSync, readdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { attachmentOf } from './attachments.ts';
import { type Database, LIST } from './database.ts';
import { removeUnusedImages } from './images.ts';
import { isDismissed, whatWaits } from './inbox.ts';
import { resumedTask, resumesOf } from './piece-of-work.ts';
import { openRunners } from './runners.ts';
import type { Store } from './store.ts';
import { descendantsOf, recordOf, rootOf, type TaskRow, tasksOfBatch } from './tasks.ts';

export interface Retention {
  maxAgeMs: number;
  maxBytes: number;
  /** Work that is too old goes even if it is in the inbox. Only a person who names the age asks for that. */
  evenIfWaiting?: boolean;
}

export interface Pruned {
  tasks_removed: number;
  bytes: number;
  /** Set if the store is still over its size. It says what keeps it there. */
  warning?: string;
}

/** These two keep each commit small enough that other writers never wait long. */
const BATCHES_PER_COMMIT = 200;
const PAGES_PER_COMMIT = 2000;
/** SQLite's lock has no queue, so other writers get their turn only in a gap. */
const GAP_MS = 10;
const DAY_MS = 86_400_000;
export const PRUNE_EVERY_MS = 3_600_000;

/**
 * Removes top-level batches, oldest first and each with its descendants, that are too old or make the store too big.
 * A batch stays while any task of it is live, unfetched, attached or has a worktree. So does one that is in the inbox,
 * because a store that is too big does less harm than a question that vanishes. Batches that share a piece of work are
 * removed together, when the newest of them is. A named agent's conversation is never removed.
 */
export async function prune(store: Store, { maxAgeMs, maxBytes, evenIfWaiting }: Retention): Promise<Pruned> {
  const { db } = store;
  const now = Date.now();
  const candidates = db.all<{ id: string; ended_at: number }>(
    `SELECT batch_id AS id, max(ended_at) AS ended_at FROM tasks WHERE parent_id IS NULL
     GROUP BY batch_id HAVING min(fetched) = 1 ORDER BY 2`,
  );
  const isDue = (batch?: { ended_at: number }) =>
    batch !== undefined && (batch.ended_at <= now - maxAgeMs || usedBytes(db) > maxBytes);
  const positions = new Map(candidates.map(({ id }, position) => [id, position]));
  let removed = 0;
  let hasWaitingWork = false;
  for (let start = 0; isDue(candidates[start]); start += BATCHES_PER_COMMIT) {
    removed += await store.write(() => {
      let count = 0;
      for (const [offset, batch] of candidates.slice(start, start + BATCHES_PER_COMMIT).entries()) {
        if (!isDue(batch)) continue;
        const isOldEnough = (batchId: string) => (positions.get(batchId) ?? Infinity) <= start + offset;
        const tasks = removableTasks(db, batch.id, isOldEnough);
        const goesAnyway = evenIfWaiting && batch.ended_at <= now - maxAgeMs;
        const isSpared = !goesAnyway && tasks.some((task) => waitsForPerson(db, task));
        if (isSpared) hasWaitingWork = true;
        else count += removeTasks(db, tasks);
      }
      return count;
    });
    await sleep(GAP_MS);
  }
  // An entry point learns from its runner's row that the runner has closed, so that row outlives any short retention.
  const runnersBefore = now - Math.max(maxAgeMs, DAY_MS);
  await store.write(() => removeLeftovers(db, now, runnersBefore));
  removeRunnerFiles(store, runnersBefore);
  removeUnusedImages(store, now);
  await shrink(store);
  const bytes = usedBytes(db);
  return { tasks_removed: removed, bytes, ...(bytes > maxBytes && { warning: overSizeWarning(hasWaitingWork) }) };
}

function overSizeWarning(hasWaitingWork: boolean): string {
  const kept = "Work that is live, unfetched or unmerged is never pruned, nor is a named agent's conversation.";
  const waiting =
    'Questions, failures and changed checks that wait for you are kept too. ' +
    'Deal with them in `errand inbox --all`, or remove them with `errand gc --max-age DURATION`.';
  return `The store is still over its size. ${hasWaitingWork ? `${waiting} ${kept}` : kept}`;
}

/** True at most once an hour for each store. Every runner asks, and only the one that gets true prunes. */
export function claimPrune(db: Database, now: number): boolean {
  const sql = `INSERT INTO meta VALUES ('pruned_at', ?)
    ON CONFLICT DO UPDATE SET value = excluded.value WHERE abs(value - excluded.value) >= ${PRUNE_EVERY_MS}`;
  return db.run(sql, now) > 0;
}

/** The names of the worktrees that a stored task has, had, or may be making. */
export function knownWorktrees(db: Database): Set<string> {
  const rows = db.all<{ path: string }>(
    `SELECT record ->> '$.worktree.path' AS path FROM records WHERE instr(record, '"worktree":') AND path IS NOT NULL
     UNION ALL SELECT id FROM tasks INDEXED BY live_tasks WHERE ended_at IS NULL`,
  );
  return new Set(rows.map(({ path }) => basename(path)));
}

/**
 * The tasks of a top-level batch with their descendants, and those of every batch that shares a piece of work with
 * them. It is empty if any of these must stay, because a piece with a task missing would fall apart.
 */
function removableTasks(db: Database, batchId: string, isOldEnough: (batchId: string) => boolean): TaskRow[] {
  const batchIds = new Set([batchId]);
  const tasks: TaskRow[] = [];
  // The loop also visits the ids that it adds.
  for (const id of batchIds) {
    for (const task of tasksOfBatch(db, id).flatMap((root) => [root, ...descendantsOf(db, root)])) {
      if (task.ended_at === null || hasWorktree(db, task) || attachmentOf(db, task)?.isOpen) return [];
      for (const neighbour of [resumedTask(db, task) ?? [], resumesOf(db, task)].flat()) {
        const linkedId = rootOf(db, neighbour).batch_id;
        if (!isOldEnough(linkedId)) return [];
        batchIds.add(linkedId);
      }
      tasks.push(task);
    }
  }
  return tasks;
}

function waitsForPerson(db: Database, task: TaskRow): boolean {
  return resumesOf(db, task).length === 0 && !isDismissed(db, task) && whatWaits(db, task) !== undefined;
}

function removeTasks(db: Database, tasks: TaskRow[]): number {
  if (tasks.length === 0) return 0;
  const listOf = (column: keyof TaskRow) => JSON.stringify(tasks.map((task) => task[column]));
  for (const table of ['specs', 'records', 'events'])
    db.run(`DELETE FROM ${table} WHERE task_seq IN ${LIST}`, listOf('seq'));
  db.run(`DELETE FROM footprints WHERE task_id IN ${LIST}`, listOf('id'));
  db.run(`DELETE FROM batches WHERE id IN ${LIST}`, listOf('batch_id'));
  // A trigger removes the tasks' rows from the tables of the inbox and of the search.
  db.run(`DELETE FROM tasks WHERE seq IN ${LIST}`, listOf('seq'));
  removeUnusedConversations(db, listOf('conversation_id'));
  return tasks.length;
}

function removeUnusedConversations(db: Database, idList: string): void {
  for (const table of ['journal', 'sessions']) {
    db.run(
      `DELETE FROM ${table} WHERE conversation_id IN ${LIST}
         AND conversation_id NOT IN (SELECT conversation_id FROM named_conversations)
         AND NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.conversation_id = ${table}.conversation_id)`,
      idList,
    );
  }
}

function hasWorktree(db: Database, task: TaskRow): boolean {
  const { worktree } = recordOf(db, task);
  return worktree !== undefined && existsSync(worktree.path);
}

function removeLeftovers(db: Database, now: number, runnersBefore: number): void {
  db.run('DELETE FROM modified_files WHERE task_seq NOT IN (SELECT seq FROM tasks)');
  db.run('DELETE FROM exhausted_quotas WHERE resets_at < ?', now);
  db.run('DELETE FROM runners WHERE closed_at < ?', runnersBefore);
  // A named agent's conversation outlives its tasks, and is left over once the agent has begun a new one.
  const taskless = db.all<{ id: string }>(
    'SELECT conversation_id AS id FROM sessions EXCEPT SELECT conversation_id FROM tasks',
  );
  removeUnusedConversations(db, JSON.stringify(taskless.map(({ id }) => id)));
}

/** Goes by the age of the files, since a runner that never managed to write has no row. */
function removeRunnerFiles({ home, db }: Store, before: number): void {
  const open = openRunners(db).map(({ id }) => id);
  const folder = join(home, 'runners');
  for (const name of readdirSync(folder).filter((name) => !open.some((id) => name.startsWith(id)))) {
    const file = lstatSync(join(folder, name), { throwIfNoEntry: false });
    if (file && file.mtimeMs < before) rmSync(join(folder, name), { force: true });
  }
}

/** Gives the free pages back to the disk. */
async function shrink(store: Store): Promise<void> {
  const { db } = store;
  const free = db.get<{ freelist_count: number }>('PRAGMA freelist_count')?.freelist_count ?? 0;
  for (let done = 0; done < free; done += PAGES_PER_COMMIT) {
    await store.write(() => db.connection.exec(`PRAGMA incremental_vacuum(${PAGES_PER_COMMIT})`));
    await sleep(GAP_MS);
  }
  db.get('PRAGMA wal_checkpoint(TRUNCATE)');
}

function usedBytes(db: Database): number {
  const sql = `SELECT (page_count - freelist_count) * page_size AS bytes
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size`;
  return db.get<{ bytes: number }>(sql)?.bytes ?? 0;
}
