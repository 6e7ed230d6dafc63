// Adds up what tasks have spent. A task's row has only its own spending, and a resume's only what came after the task
// that it continues, so nothing is counted twice.

import type { RemoteRecord } from '../core/cluster/types.ts';
import type { ExitReason, Outcome } from '../core/outcome.ts';
import { sumUsageTotals, type UsageGrouping, type UsagePart, type UsageTotals } from '../core/usage.ts';
import { type Database, LIST } from './database.ts';
import type { SqlValue } from './sqlite.ts';
import type { TaskRow } from './tasks.ts';

export interface UsageFilter {
  /** Default: every task. */
  tasks?: TaskRow[];
  /** Leaves out the tasks that ended before this time. */
  from?: number;
}

/** A part of the group with this key. */
export interface UsageRow extends UsagePart, GroupColumns {}

interface GroupColumns {
  key: string | null;
  /** These two are set only by project, for tasks that have none: their own folder and that of their tree's root. */
  cwd: string | null;
  root_cwd: string | null;
}

type Condition = [sql: string, ...values: SqlValue[]];

/** Reads a field of the task's record. A record can be huge, so it is parsed only where the field is needed. */
const recorded = (path: string) =>
  `(SELECT record ->> '${path}' FROM records WHERE task_seq = tasks.seq AND json_valid(record))`;

const NO_FOLDERS = 'NULL AS cwd, NULL AS root_cwd';

const GROUP_COLUMNS: Record<UsageGrouping, string> = {
  agent: `agent AS key, ${NO_FOLDERS}`,
  // A task that has not started may have no record.
  model: `coalesce(${recorded('$.model')},
    iif(started_at IS NULL, (SELECT spec ->> '$.agent.model' FROM specs WHERE task_seq = tasks.seq), NULL)
  ) AS key, ${NO_FOLDERS}`,
  project: `project AS key, iif(project IS NULL, cwd, NULL) AS cwd,
    iif(project IS NULL, (SELECT cwd FROM tasks AS root WHERE root.id = tasks.root_id), NULL) AS root_cwd`,
  day: `date(coalesce(ended_at / 1000, unixepoch()), 'unixepoch', 'localtime') AS key, ${NO_FOLDERS}`,
};

/** The endings that may come before any model has been reached. */
const REFUSALS: ExitReason[] = ['dependency_failed', 'launch_error', 'provider_error'];

/**
 * Missing figures do not show that a task spent nothing, since some agents report none. It has spent nothing only if it
 * never started, or was refused before its agent said or did anything.
 */
const MAY_HAVE_SPENT = `CASE
  WHEN started_at IS NULL THEN false
  WHEN input_tokens IS NULL AND exit_reason IN (${REFUSALS.map((reason) => `'${reason}'`)})
    THEN coalesce(${recorded('$.toolCalls')}, 0) > 0 OR ${recorded('$.text')} != ''
  ELSE true END`;

/** A task whose tries belong to several groups counts in the rows of each, and once in the total. */
export function usageOfTasks(
  db: Database,
  { tasks, from = 0 }: UsageFilter,
  by: UsageGrouping = 'agent',
): { total: UsageTotals; rows: UsageRow[] } {
  const isRecent = '(ended_at IS NULL OR ended_at >= ?)';
  const chosen: Condition = tasks ? [`${isRecent} AND seq IN ${LIST}`, from, seqsOf(tasks)] : [isRecent, from];
  const divided = dividedTasks(db, by, chosen);
  const plain = sumsOfPlainTasks(db, by, chosen, divided);
  // A worker that shares this store has rows of its own for a remote task and its descendants.
  const counted = divided.filter(({ relay }) => !relay?.task || !isAmong(db, relay.task, chosen));
  return {
    total: sumUsageTotals([...plain, ...counted.flatMap((task) => rowsOf(task, undefined))]),
    rows: [...plain, ...counted.flatMap((task) => rowsOf(task, by))],
  };
}

/** A store may hold 100,000 tasks, so SQLite adds up all those whose row tells the whole of their spending. */
function sumsOfPlainTasks(db: Database, by: UsageGrouping, [sql, ...values]: Condition, except: { seq: number }[]) {
  const rows = db.all<Omit<UsageRow, 'tokens'> & UsageRow['tokens']>(
    `SELECT ${GROUP_COLUMNS[by]}, count(*) AS tasks, total(input_tokens) AS input, total(output_tokens) AS output,
       total(cost_usd) AS known_cost_usd,
       total(${MAY_HAVE_SPENT}) FILTER (WHERE cost_usd IS NULL) AS tasks_without_cost,
       total(${MAY_HAVE_SPENT}) FILTER (WHERE input_tokens IS NULL) AS tasks_without_tokens
     FROM tasks WHERE ${sql} AND seq NOT IN ${LIST} GROUP BY 1, 2, 3`,
    ...[...values, seqsOf(except)],
  );
  return rows.map(({ input, output, ...row }): UsageRow => ({ ...row, tokens: { input, output } }));
}

type Spending = Pick<Outcome, 'tokens' | 'cost_usd'>;

/** A task whose record has more to tell: its earlier tries, or its descendants on a worker. */
interface DividedTask extends Spending {
  seq: number;
  group: GroupColumns;
  mayHaveSpent: boolean;
  tries: Pick<Outcome, keyof Spending | 'agent' | 'model' | 'exit_reason' | 'tool_calls'>[];
  relay: RemoteRecord | null;
}

function dividedTasks(db: Database, by: UsageGrouping, [sql, ...values]: Condition): DividedTask[] {
  const rows = db.all<GroupColumns & { seq: number; may_have_spent: number; fields: string }>(
    `SELECT seq, ${GROUP_COLUMNS[by]}, ${MAY_HAVE_SPENT} AS may_have_spent,
       json_extract(record, '$.tokens', '$.costUsd', '$.tries', '$.relay') AS fields
     FROM tasks CROSS JOIN records ON task_seq = seq
     WHERE ${sql} AND (instr(record, '"relay":{') OR instr(record, '"tries":[{')) AND json_valid(record)`,
    ...values,
  );
  return rows.map(({ seq, may_have_spent, fields, ...group }) => {
    const [tokens, cost_usd, tries, relay] = JSON.parse(fields);
    return { seq, group, mayHaveSpent: may_have_spent === 1, tokens, cost_usd, tries: tries ?? [], relay };
  });
}

/** One row for each group that the task has spent in. Without `by`, one for the task and one for remote descendants. */
function rowsOf(task: DividedTask, by: UsageGrouping | undefined): UsageRow[] {
  const { group, tries, relay } = task;
  const own = partOf(task, 1, task.mayHaveSpent);
  // A remote task keeps the last cost that its worker knew, also once the worker no longer knows the whole.
  if (relay?.counted?.tokens && relay.counted.cost_usd === null) own.tasks_without_cost = 1;

  const parts = new Map([[group.key, own]]);
  for (const earlier of tries) {
    const key = by === 'agent' || by === 'model' ? earlier[by] : group.key;
    const wasRefused = REFUSALS.some((reason) => reason === earlier.exit_reason) && !earlier.tool_calls;
    const part = partOf(earlier, 1, !wasRefused);
    const other = parts.get(key);
    parts.set(key, other ? asOneTask(sumUsageTotals([other, part])) : part);
  }
  const rows = [...parts].map(([key, part]) => ({ ...part, ...group, key }));
  if (!relay?.descendants) return rows;
  // A worker gives only the sums of the task's descendants, and not their models.
  const count = Object.values(relay.descendants.counts).reduce((sum, each) => sum + each, 0);
  return [...rows, { ...partOf(relay.descendants, count, true), ...group, key: by === 'model' ? null : group.key }];
}

function partOf({ tokens, cost_usd }: Spending, tasks: number, mayHaveSpent: boolean): UsagePart {
  const spenders = mayHaveSpent || tokens ? tasks : 0;
  return {
    tasks,
    tokens: tokens ?? { input: 0, output: 0 },
    known_cost_usd: cost_usd ?? 0,
    tasks_without_cost: cost_usd === null ? spenders : 0,
    tasks_without_tokens: tokens === null ? spenders : 0,
  };
}

function asOneTask(tries: UsagePart): UsagePart {
  return {
    ...tries,
    tasks: 1,
    tasks_without_cost: Math.min(1, tries.tasks_without_cost),
    tasks_without_tokens: Math.min(1, tries.tasks_without_tokens),
  };
}

function isAmong(db: Database, id: string, [sql, ...values]: Condition): boolean {
  return db.get(`SELECT 1 FROM tasks WHERE id = ? AND ${sql}`, id, ...values) !== undefined;
}

function seqsOf(tasks: { seq: number }[]): string {
  return JSON.stringify(tasks.map((task) => task.seq));
}
