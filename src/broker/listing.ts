import type { RemoteRecord } from '../core/cluster.ts';
import type { ListQuery, LogQuery } from '../core/delegation.ts';
import type { LogEntry } from '../core/events.ts';
import type { Stretch } from '../core/signs.ts';
import type { Caller } from '../core/task.ts';
import { type Database, LIST } from '../store/database.ts';
import { readEvents } from '../store/events.ts';
import type { SqlValue } from '../store/sqlite.ts';
import { descendantsOf, findTask, selectTasks, type TaskRow } from '../store/task-rows.ts';
import { canSee, resolveIds, resolveTask, unique } from './scope.ts';
import type { ListedTask } from './summaries.ts';

const DEFAULT_TASKS = 200;
const DEFAULT_ENTRIES = 1000;

export function listTasks(db: Database, caller: Caller, query: ListQuery): ListedTask[] {
  const tasks = query.ids
    ? withDescendants(db, resolveIds(db, caller, query.ids))
    : query.all
      ? history(db, caller, query)
      : present(db, query.recent ?? 0).filter((task) => canSee(caller, task));
  return query.signs ? withRecorded(db, tasks) : tasks;
}

export function listEvents(db: Database, caller: Caller, query: LogQuery): LogEntry[] {
  const named = query.ids && resolveIds(db, caller, query.ids);
  const own = caller.task && findTask(db, caller.task.id);
  const tasks = named ? (query.descendants ? withDescendants(db, named) : named) : own && descendantsOf(db, own);
  return readEvents(db, {
    taskSeqs: tasks?.map((task) => task.seq),
    after: query.after ?? 0,
    limit: query.limit ?? DEFAULT_ENTRIES,
    tail: query.tail ?? false,
  });
}

export function unfetchedTasks(db: Database, caller: Caller): TaskRow[] {
  return selectTasks(
    db,
    'WHERE batch_id IN (SELECT id FROM batches WHERE caller_id = ?) AND ended_at IS NOT NULL AND NOT fetched ORDER BY seq',
    caller.id,
  );
}

function present(db: Database, recent: number): TaskRow[] {
  // A task's descendants end with it, so every live task is under a live root.
  const live = selectTasks(
    db,
    `WHERE batch_id IN (SELECT batch_id FROM tasks INDEXED BY live_tasks WHERE ended_at IS NULL AND parent_id IS NULL)`,
  );
  const ended = selectTasks(
    db,
    'WHERE ended_at IS NOT NULL AND parent_id IS NULL ORDER BY ended_at DESC LIMIT ?',
    recent,
  );
  return withDescendants(db, [...live, ...ended]);
}

function withRecorded(db: Database, tasks: TaskRow[]): ListedTask[] {
  const rows = db.all<{ task_seq: number; parts: string }>(
    `SELECT task_seq, json_extract(record, '$.signs', '$.relay') AS parts FROM records WHERE task_seq IN ${LIST}`,
    JSON.stringify(tasks.map((task) => task.seq)),
  );
  const bySeq = new Map(rows.map(({ task_seq, parts }) => [task_seq, parts]));
  return tasks.map((task) => {
    const [signs, relay]: [Stretch[] | null, RemoteRecord | null] = JSON.parse(bySeq.get(task.seq) ?? '[null, null]');
    const remote = relay && { worker: relay.worker, remote_descendants: relay.descendants };
    return Object.assign(task, { recorded: { signs: signs ?? [], ...remote } });
  });
}

function withDescendants(db: Database, tasks: TaskRow[]): TaskRow[] {
  const tops = new Set(tasks.map((task) => task.id));
  const roots = JSON.stringify([...new Set(tasks.map((task) => task.root_id ?? task.id))]);
  const below = selectTasks(db, `WHERE root_id IN ${LIST}`, roots).filter((task) =>
    task.ancestors.split(' ').some((id) => tops.has(id)),
  );
  return unique([...tasks, ...below]).sort((a, b) => a.seq - b.seq);
}

function history(
  db: Database,
  caller: Caller,
  { before, status, agent, project, search, limit }: ListQuery,
): TaskRow[] {
  const conditions: [string, ...SqlValue[]][] = [['true']];
  if (caller.task) conditions.push(['instr(ancestors, ?)', caller.task.id]);
  if (before) conditions.push(['seq < ?', resolveTask(db, caller, before).seq]);
  if (status?.length) conditions.push([`status IN ${LIST}`, JSON.stringify(status)]);
  if (agent) conditions.push(['agent = ? COLLATE NOCASE', agent]);
  if (project) conditions.push(['project = ? COLLATE NOCASE', project]);
  if (search) {
    const literal = search.trim().replace(/[\\%_]/g, '\\$&');
    const like = (column: string) => `${column} LIKE ? ESCAPE '\\'`;
    const anywhere = ['goal', 'name', 'error'];
    conditions.push([
      `(${[...anywhere, 'id', 'batch_id'].map(like).join(' OR ')})`,
      ...[...anywhere.map(() => `%${literal}%`), `${literal}%`, `${literal}%`],
    ]);
  }
  const where = conditions.map(([sql]) => sql).join(' AND ');
  const values = conditions.flatMap(([, ...rest]) => rest);
  return selectTasks(db, `WHERE ${where} ORDER BY seq DESC LIMIT ?`, ...values, limit ?? DEFAULT_TASKS).reverse();
}
