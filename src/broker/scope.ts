import { allows } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import type { Caller, Planner } from '../core/task.ts';
import { shortId } from '../core/text.ts';
import { batchIdsWithPrefix, callerOfBatch } from '../store/batches.ts';
import type { Database } from '../store/database.ts';
import { ancestorsOf, specOf, type TaskRow, tasksOfBatch, tasksWithIdPrefix } from '../store/tasks.ts';
import { isRemoteCaller } from './remote.ts';

// Which tasks an id names for a caller, and which tasks that caller may see and control.

export interface Target {
  kind: 'task' | 'batch';
  /** In input order, and never empty. */
  tasks: [TaskRow, ...TaskRow[]];
}

const LISTED_MATCHES = 5;

/** The task or batch that an id, or a unique prefix of one, names for this caller. */
export function resolveId(db: Database, caller: Caller, id: string): Target {
  const prefix = typeof id === 'string' ? id.trim().toLowerCase() : '';
  if (prefix === '') throw new ErrandError('invalid_input', 'Expected the id of a task or a batch.');
  const tasks = tasksWithIdPrefix(db, prefix, LISTED_MATCHES);
  const batchIds = batchIdsWithPrefix(db, prefix, LISTED_MATCHES);
  const candidates = [
    ...tasks.map((task) => ({ id: task.id, kind: 'task' as const, tasks: [task] })),
    ...batchIds.map((batchId) => ({ id: batchId, kind: 'batch' as const, tasks: tasksOfBatch(db, batchId) })),
  ].filter((candidate) => candidate.tasks.some((task) => canSee(caller, task)));

  const [match, ...others] = candidates;
  const [first, ...rest] = match?.tasks ?? [];
  if (!match || !first) {
    const among = caller.task ? ' among those that this task started' : '';
    throw new ErrandError('not_found', `No task or batch${among} has the id ${JSON.stringify(id)}.`);
  }
  if (others.length > 0) {
    const matches = candidates.map((candidate) => `${candidate.kind} ${candidate.id}`).join(', ');
    throw new ErrandError('ambiguous_id', `The id ${JSON.stringify(id)} matches ${matches}. Give more of it.`);
  }
  return { kind: match.kind, tasks: [first, ...rest] };
}

/** The tasks that these ids name, each once, in the order given. */
export function resolveIds(db: Database, caller: Caller, ids: string[]): TaskRow[] {
  if (!Array.isArray(ids) || ids.length === 0) throw new ErrandError('invalid_input', 'Expected at least one id.');
  return unique(ids.flatMap((id) => resolveId(db, caller, id).tasks));
}

export function resolveTask(db: Database, caller: Caller, id: string): TaskRow {
  const [task, ...others] = resolveId(db, caller, id).tasks;
  if (others.length === 0) return task;
  throw new ErrandError(
    'invalid_input',
    `${id} is a batch of ${others.length + 1} tasks. Name one, such as ${shortId(task.id)}.`,
  );
}

export function unique(tasks: TaskRow[]): TaskRow[] {
  return [...new Map(tasks.map((task) => [task.id, task])).values()];
}

/**
 * A caller that is a task sees only the descendants of its own piece of work, and none that an earlier try started. Any
 * other caller sees every task.
 */
export function canSee(caller: Caller, task: TaskRow): boolean {
  if (!caller.task) return true;
  const { id, resumedIds = [], discardedSubtasks = [] } = caller.task;
  if (discardedSubtasks.includes(task.id)) return false;
  return ancestorsOf(task).some((ancestor) => ancestor === id || resumedIds.includes(ancestor));
}

/** Whoever directs a task uses its rights, so the caller must hold them too. */
export function canControl(caller: Caller, task: TaskRow): boolean {
  return canSee(caller, task) && allows(caller.access ?? 'full', task.access);
}

/** An agent outside errand sees every task, so the settings decide which of other callers' tasks it may direct. */
export async function requireAuthority(
  db: Database,
  planner: () => Promise<Planner>,
  caller: Caller,
  tasks: TaskRow[],
): Promise<void> {
  if (!isOutsideAgent(caller)) return;
  const foreign = unique(tasks).filter((task) => callerOfBatch(db, task.batch_id) !== caller.id);
  const specs = foreign.map((task) => specOf(db, task));
  if (specs.length > 0) await (await planner()).authorize(specs, caller);
}

export function isPerson(caller: Caller): boolean {
  return caller.kind === 'user' && !caller.task;
}

export function isOutsideAgent(caller: Caller): boolean {
  return caller.kind === 'agent' && !caller.task && !isRemoteCaller(caller);
}

export function requireControl(caller: Caller, tasks: TaskRow[]): void {
  const task = tasks.find((candidate) => !canControl(caller, candidate));
  if (!task) return;
  if (!canSee(caller, task)) {
    const message = `That work has gone on as task ${shortId(task.id)}, which this task did not start and so cannot control.`;
    throw new ErrandError('access_denied', message);
  }
  throw new ErrandError(
    'access_denied',
    `Task ${shortId(task.id)} has ${task.access} access, so a caller with ${caller.access} access cannot control it.`,
  );
}
