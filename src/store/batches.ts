import type { BudgetLimits } from '../core/budget.ts';
import type { TaskRecord } from '../core/record.ts';
import type { TaskNeeds } from '../core/scheduling.ts';
import type { TaskSpec } from '../core/task.ts';
import { oneLine } from '../core/text.ts';
import type { Database } from './database.ts';
import { appendEvents } from './events.ts';
import { ancestorsOf, saveRecord, saveSpec, type TaskRow } from './tasks.ts';

export interface NewBatch extends BudgetLimits {
  id: string;
  callerId: string;
  runnerId: string;
  parent: TaskRow | undefined;
  /** The caller's idempotency key. */
  key: string | undefined;
  /** A hash of the request, by which a repeat of it is recognised. */
  fingerprint: string | undefined;
  tasks: NewTask[];
}

export interface NewTask {
  id: string;
  spec: TaskSpec;
  needs: TaskNeeds;
  conversationId: string;
  /** Set if the task takes over the worktree of an earlier one. */
  record?: TaskRecord;
}

const LISTED_GOAL_LENGTH = 200;

export function insertBatch(db: Database, batch: NewBatch, now: number): void {
  const { id, parent } = batch;
  const agents = batch.tasks.flatMap(({ spec }) => [spec.agent, ...spec.fallbacks]);
  const keyVariables = new Set(agents.flatMap((agent) => agent.api_key_env ?? []));
  db.run(
    `INSERT INTO batches (id, caller_id, key, fingerprint, max_tokens, max_cost_usd, key_variables)
     VALUES (?, ?, ?, ?, ?, ?, ?)`,
    ...[id, batch.callerId, batch.key ?? null, batch.fingerprint ?? null],
    ...[batch.max_tokens ?? null, batch.max_cost_usd ?? null, JSON.stringify([...keyVariables])],
  );
  const treeColumns = parent
    ? [parent.id, parent.root_id ?? parent.id, [...ancestorsOf(parent), parent.id].join(' ')]
    : [null, null, ''];

  for (const [index, { spec, ...task }] of batch.tasks.entries()) {
    const address = spec.ask?.address ?? (spec.project ? `${spec.project}/${spec.agent.name}` : null);
    const row = db.get<{ seq: number }>(
      `INSERT INTO tasks (id, batch_id, task_index, parent_id, root_id, ancestors, resumes_id, conversation_id, runner_id,
         needs, kind, name, goal, agent, project, address, cwd, access, created_at)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING seq`,
      ...[task.id, id, index, ...treeColumns, spec.resumes?.taskId ?? null, task.conversationId, batch.runnerId],
      ...[JSON.stringify(task.needs), spec.kind, db.text(spec.name), oneLine(spec.goal, LISTED_GOAL_LENGTH)],
      ...[spec.agent.name, spec.project ?? null, address, spec.cwd, spec.settings.access, now],
    );
    if (!row) throw new Error(`Task ${task.id} was not stored.`);
    saveSpec(db, row, spec);
    if (task.record) saveRecord(db, row, task.record);
    appendEvents(db, row, [{ at: now, event: { type: 'queued' } }]);
  }
}

export function batchIdsWithPrefix(db: Database, prefix: string, limit: number): string[] {
  const sql = 'SELECT id FROM batches WHERE id >= ? AND id < ? LIMIT ?';
  return db.all<{ id: string }>(sql, prefix, `${prefix}~`, limit).map((row) => row.id);
}

export function batchWithKey(db: Database, key: string): { id: string; fingerprint: string } | undefined {
  return db.get('SELECT id, fingerprint FROM batches WHERE key = ?', key);
}

/** The id of an identical earlier batch of the caller's, if it has a task that is neither fetched nor stopped. */
export function joinableBatch(db: Database, callerId: string, fingerprint: string): string | undefined {
  return db.get<{ id: string }>(
    `SELECT batches.id FROM batches JOIN tasks ON batch_id = batches.id
     WHERE caller_id = ? AND fingerprint = ? AND NOT fetched AND status != 'interrupted'
       AND NOT EXISTS (SELECT 1 FROM controls WHERE task_id = tasks.id AND kind = 'stop')
     LIMIT 1`,
    callerId,
    fingerprint,
  )?.id;
}

export function callerOfBatch(db: Database, batchId: string): string | undefined {
  return db.get<{ caller_id: string }>('SELECT caller_id FROM batches WHERE id = ?', batchId)?.caller_id;
}

export function budgetOfBatch(db: Database, batchId: string): BudgetLimits {
  const row = db.get<Record<keyof BudgetLimits, number | null>>(
    'SELECT max_tokens, max_cost_usd FROM batches WHERE id = ?',
    batchId,
  );
  return { max_tokens: row?.max_tokens ?? undefined, max_cost_usd: row?.max_cost_usd ?? undefined };
}

/** The environment variables that hold the API keys of all of a batch's agents. No task of it may see any of them. */
export function keyVariablesOfBatch(db: Database, batchId: string): string[] {
  return db.allJson<string[]>('SELECT key_variables AS json FROM batches WHERE id = ?', batchId).flat();
}
