import type { Needs } from '../core/admission.ts';
import type { BudgetLimits } from '../core/budget.ts';
import type { TaskRecord } from '../core/record.ts';
import type { TaskSpec } from '../core/task.ts';
import { oneLine } from '../core/text.ts';
import type { Database } from './database.ts';
import { appendEvents } from './events.ts';
import { ancestorsOf, saveRecord, type TaskRow } from './task-rows.ts';

export interface NewBatch extends BudgetLimits {
  id: string;
  callerId: string;
  runnerId: string;
  parent: TaskRow | undefined;
  key: string | undefined;
  fingerprint: string | undefined;
  tasks: NewTask[];
}

export interface NewTask {
  id: string;
  spec: TaskSpec;
  needs: Needs;
  conversationId: string;
  /** What it takes over from the task that it resumes. */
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
  const family = parent
    ? [parent.id, parent.root_id ?? parent.id, [...ancestorsOf(parent), parent.id].join(' ')]
    : [null, null, ''];

  for (const [index, { spec, ...task }] of batch.tasks.entries()) {
    const address = spec.ask?.address ?? (spec.project ? `${spec.project}/${spec.agent.name}` : null);
    const row = db.get<{ seq: number }>(
      `INSERT INTO tasks (id, batch_id, task_index, parent_id, root_id, ancestors, resumes_id, conversation_id, runner_id,
         needs, kind, name, goal, agent, project, address, cwd, access, created_at)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING seq`,
      ...[task.id, id, index, ...family, spec.resumes?.taskId ?? null, task.conversationId, batch.runnerId],
      ...[JSON.stringify(task.needs), spec.kind, db.text(spec.name), oneLine(spec.goal, LISTED_GOAL_LENGTH)],
      ...[spec.agent.name, spec.project ?? null, address, spec.cwd, spec.settings.access, now],
    );
    if (!row) throw new Error(`Task ${task.id} was not stored.`);
    db.run('INSERT INTO specs (task_seq, spec) VALUES (?, ?)', row.seq, JSON.stringify(spec));
    if (task.record) saveRecord(db, row, task.record);
    appendEvents(db, row, [{ at: now, event: { type: 'queued' } }]);
  }
}

export function batchWithKey(db: Database, key: string): { id: string; fingerprint: string } | undefined {
  return db.get('SELECT id, fingerprint FROM batches WHERE key = ?', key);
}

/** The caller's identical earlier batch, while it has outcomes that the caller has yet to see. */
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

/** The variables that hold the keys of a batch's agents. One task must not see another's either. */
export function keyVariablesOfBatch(db: Database, batchId: string): string[] {
  return db.allJson<string[]>('SELECT key_variables AS json FROM batches WHERE id = ?', batchId).flat();
}
