import { type Needs, needsOfAgent, quotaOf } from '../../core/admission.ts';
import type { TurnEnd } from '../../core/driver.ts';
import type { Ending } from '../../core/outcome.ts';
import { addNote, agentOf, type TaskRecord } from '../../core/record.ts';
import type { TaskSpec } from '../../core/task.ts';
import { kindOf } from '../../store/conversations.ts';
import type { Database } from '../../store/database.ts';
import { exhaustQuota } from '../../store/quotas.ts';
import { type TaskRow, ticketOf } from '../../store/task-rows.ts';
import { requeueTask } from '../../store/transitions.ts';

export type Failure = Extract<TurnEnd, { type: 'failure' }>;

/** The task goes back to the queue: for a fallback to take over, or to wait until a quota is reset. */
export interface Handover {
  cause: string;
  toFallback: boolean;
  resetsAt: number | undefined;
}

/** So that a reset that is stated wrongly, or has just passed, does not become a tight loop. */
const SHORTEST_PAUSE_MS = 1000;

export function afterFailure(spec: TaskSpec, record: TaskRecord, failure: Failure): Ending | Handover {
  const { reason, error, quota } = failure;
  const resetsAt = quota?.resetsAt && Math.max(quota.resetsAt, Date.now() + SHORTEST_PAUSE_MS);
  const cannotStart = reason === 'launch_error' || (reason === 'provider_error' && !record.tokens && !record.toolCalls);
  const toFallback = record.agentIndex < spec.fallbacks.length && (quota !== undefined || cannotStart);
  return toFallback || resetsAt ? { cause: error, toFallback, resetsAt } : { reason, error };
}

/** Inside the attempt's last write. Gives the row as it is queued again. */
export function handOver(db: Database, task: TaskRow, spec: TaskSpec, before: TaskRecord, handover: Handover) {
  const { cause, toFallback, resetsAt } = handover;
  const record = { ...before, agentIndex: before.agentIndex + (toFallback ? 1 : 0), warnings: [...before.warnings] };
  const [from, to] = [agentOf(spec, before), agentOf(spec, record)];
  if (resetsAt) exhaustQuota(db, quotaOf(from), resetsAt);
  if (toFallback) {
    record.model = to.model ?? null;
    record.heard &&= kindOf(from) === kindOf(to);
    addNote(record.warnings, `the fallback ${to.name} took over from ${from.name}: ${cause}`);
  } else {
    addNote(record.warnings, `it waited for the quota of ${from.name} to be reset: ${cause}`);
  }
  const { id: _id, parentId: _parentId, ...old } = ticketOf(task);
  const hasFallback = record.agentIndex < spec.fallbacks.length;
  const needs: Needs = { ...old, ...needsOfAgent(to, hasFallback, spec.settings.max_processes) };
  return requeueTask(db, task, needs, record);
}
