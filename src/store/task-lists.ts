import { standingEvidence } from '../core/attach.ts';
import { type Evidence, evidenceOf } from '../core/checks/evidence.ts';
import type { RemoteRecord } from '../core/cluster/types.ts';
import type { ListQuery } from '../core/delegation.ts';
import type { TimeSpan } from '../core/signs.ts';
import type { TaskSummary } from '../core/views.ts';
import { attachmentsOf } from './attachments.ts';
import { type Database, LIST } from './database.ts';
import { searchConditions } from './search.ts';
import type { SqlValue } from './sqlite.ts';
import { ancestorsOf, selectTasks, type TaskRow } from './tasks.ts';

// The queries behind `errand ps`, the history and the list of agents. A store may hold 100,000 past tasks.

/** As `shownStatus` in `broker/remote.ts`. */
const SHOWN_STATUS = "iif(status = 'running' AND phase = 'queued', 'queued', status)";

interface HistoryFilter extends Pick<ListQuery, 'status' | 'agent' | 'project' | 'search'> {
  /** Only this task's descendants. */
  ancestorId: string | undefined;
  /** Only tasks that were stored before the task with this `seq`. */
  beforeSeq: number | undefined;
  limit: number;
}

/** Every task of each top-level batch that still has a live task. */
export function tasksOfLiveBatches(db: Database): TaskRow[] {
  return selectTasks(
    db,
    'WHERE batch_id IN (SELECT batch_id FROM tasks INDEXED BY live_tasks WHERE ended_at IS NULL AND parent_id IS NULL)',
  );
}

/** The `count` top-level tasks that ended last. */
export function lastEndedRoots(db: Database, count: number): TaskRow[] {
  return selectTasks(db, 'WHERE ended_at IS NOT NULL AND parent_id IS NULL ORDER BY ended_at DESC LIMIT ?', count);
}

/** The descendants of any of `tasks`, in no particular order. */
export function descendantsOfAll(db: Database, tasks: TaskRow[]): TaskRow[] {
  const ids = new Set(tasks.map((task) => task.id));
  const rootIds = new Set(tasks.map((task) => task.root_id ?? task.id));
  const inSameTrees = selectTasks(db, `WHERE root_id IN ${LIST}`, JSON.stringify([...rootIds]));
  return inSameTrees.filter((task) => ancestorsOf(task).some((id) => ids.has(id)));
}

/** The ended tasks that a caller started and whose outcomes nobody has fetched. */
export function unfetchedTasks(db: Database, callerId: string): TaskRow[] {
  return selectTasks(
    db,
    'WHERE batch_id IN (SELECT id FROM batches WHERE caller_id = ?) AND ended_at IS NOT NULL AND NOT fetched ORDER BY seq',
    callerId,
  );
}

export function liveTasksOfAddress(db: Database, address: string): TaskRow[] {
  return selectTasks(db, 'WHERE address = ? AND ended_at IS NULL ORDER BY seq', address);
}

export function lastEndedTaskOfAddress(db: Database, address: string): TaskRow | undefined {
  return selectTasks(db, 'WHERE address = ? ORDER BY ended_at DESC LIMIT 1', address)[0];
}

/** The newest `limit` tasks that match the filter, oldest first. */
export function searchHistory(db: Database, filter: HistoryFilter): TaskRow[] {
  const { ancestorId, beforeSeq, status, agent, project, search, limit } = filter;
  const conditions = ['true'];
  const values: SqlValue[] = [];
  const where = (condition: string, ...parameters: SqlValue[]) => {
    conditions.push(condition);
    values.push(...parameters);
  };

  if (ancestorId) where('instr(ancestors, ?)', ancestorId);
  if (beforeSeq !== undefined) where('seq < ?', beforeSeq);
  if (status?.length) where(`${SHOWN_STATUS} IN ${LIST}`, JSON.stringify(status));
  if (agent) where('agent = ? COLLATE NOCASE', agent);
  if (project) where('project = ? COLLATE NOCASE', project);
  for (const term of searchConditions(search ?? '')) where(term.sql, ...term.values);
  return selectTasks(db, `WHERE ${conditions.join(' AND ')} ORDER BY seq DESC LIMIT ?`, ...values, limit).reverse();
}

/** The parts of the tasks' records that the timeline shows, by `seq`. SQLite extracts them, as a record can be huge. */
export function timelineFieldsOf(db: Database, tasks: TaskRow[]) {
  const rows = db.all<{ task_seq: number; parts: string }>(
    `SELECT task_seq, json_extract(record, '$.signs', '$.relay') AS parts FROM records WHERE task_seq IN ${LIST}`,
    JSON.stringify(tasks.map((task) => task.seq)),
  );
  return new Map(
    rows.map(({ task_seq, parts }) => {
      const [signs, remote]: [TimeSpan[] | null, RemoteRecord | null] = JSON.parse(parts);
      return [task_seq, { signs, remote }];
    }),
  );
}

/** What the tasks' records add to their summaries, by `seq`: the worker, and the evidence or else a check's warning. */
export function recordFieldsOf(db: Database, tasks: TaskRow[]): Map<number, RecordFields> {
  const rows = db.all<{ task_seq: number; parts: string; tries: number | null }>(
    `SELECT task_seq, json_extract(record, '$.evidence', '$.verify.passed', '$.baseline.warning', '$.relay.worker') AS parts,
       coalesce(json_array_length(record, '$.relay.tries'), json_array_length(record, '$.tries') + 1) AS tries
     FROM records WHERE task_seq IN ${LIST}`,
    JSON.stringify(tasks.flatMap((task) => (task.status === 'queued' ? [] : task.seq))),
  );
  const rowsBySeq = new Map(rows.map((row) => [row.task_seq, row]));
  const attachments = attachmentsOf(db, tasks);
  const fieldsOf = ({ seq, ended_at }: TaskRow): RecordFields => {
    const { parts = '[]', tries } = rowsBySeq.get(seq) ?? {};
    const [evidence, passed, warning, worker]: [Evidence?, boolean?, string?, string?] = JSON.parse(parts);
    const place = worker ? { worker } : {};
    if (ended_at === null) return warning ? { ...place, check_warning: warning } : place;
    const recorded = evidenceOf({ evidence, verify: typeof passed === 'boolean' ? { passed } : undefined });
    const standing = standingEvidence(recorded, attachments.get(seq));
    return { ...place, ...standing, ...(tries && tries > 1 && { try_count: tries }) };
  };
  return new Map(tasks.map((task) => [task.seq, fieldsOf(task)]));
}

type RecordFields = Pick<TaskSummary, 'evidence' | 'outdated_evidence' | 'try_count' | 'check_warning' | 'worker'>;
