// Adds up what tasks have spent. A store may hold 100,000 of them, so SQLite does the adding.

import type { UsageGrouping, UsageTotals } from '../core/usage.ts';
import { type Database, LIST } from './database.ts';
import type { TaskRow } from './tasks.ts';

export interface UsageFilter {
  /** Default: every task. */
  tasks?: TaskRow[];
  /** Leaves out the tasks that ended before this time. */
  from?: number;
}

/** The sums of the tasks that share a key and, outside any project, their folders. */
export interface UsageRow extends Omit<UsageTotals, 'cost_usd'> {
  key: string | null;
  /** These two are set only by project, for tasks that have none: their own folder and that of their tree's root. */
  cwd: string | null;
  root_cwd: string | null;
}

/** Reads a field of the task's record. A record can be huge, so it is parsed only where the field is needed. */
const recorded = (path: string) => `(SELECT record ->> '${path}' FROM records WHERE task_seq = tasks.seq)`;

const KEYS: Record<UsageGrouping, string> = {
  agent: 'agent',
  // A task that has not started has no record.
  model: `coalesce(${recorded('$.model')},
    iif(started_at IS NULL, (SELECT spec ->> '$.agent.model' FROM specs WHERE task_seq = tasks.seq), NULL))`,
  project: 'project',
  day: "date(coalesce(ended_at / 1000, unixepoch()), 'unixepoch', 'localtime')",
};

const FOLDERS = `iif(project IS NULL, cwd, NULL) AS cwd,
  iif(project IS NULL, (SELECT cwd FROM tasks AS root WHERE root.id = tasks.root_id), NULL) AS root_cwd`;
const NO_FOLDERS = 'NULL AS cwd, NULL AS root_cwd';

/**
 * Whether a task may have spent something. Missing figures do not tell, since some agents report none. It has spent
 * nothing only if it never started, or was turned away before its agent said or did anything.
 */
const MAY_HAVE_SPENT = `CASE
  WHEN input_tokens IS NOT NULL THEN true
  WHEN started_at IS NULL THEN false
  WHEN exit_reason IN ('dependency_failed', 'launch_error', 'provider_error')
    THEN coalesce(${recorded('$.toolCalls')}, 0) > 0 OR ${recorded('$.text')} != ''
  ELSE true END`;

/**
 * Each task has only its own spending in its row, so nothing is counted twice. A remote task's descendants have no rows
 * here, so their sums are taken from its record. But a worker that shares this store has rows for the task and its
 * descendants, and then only those count.
 */
export function usageRows(db: Database, by: UsageGrouping, { tasks, from = 0 }: UsageFilter): UsageRow[] {
  const isChosen = `(ended_at IS NULL OR ended_at >= ?1) AND ${tasks ? `seq IN ${LIST.replace('?', '?2')}` : 'true'}`;
  const folders = by === 'project' ? FOLDERS : NO_FOLDERS;
  const rows = db.all<Omit<UsageRow, 'tokens'> & UsageRow['tokens']>(
    `WITH remote AS MATERIALIZED (
       SELECT seq AS remote_seq, record -> '$.relay.descendants' AS below,
         EXISTS (SELECT 1 FROM tasks WHERE id = record ->> '$.relay.task' AND ${isChosen}) AS is_stored_twice
       FROM tasks CROSS JOIN records ON task_seq = seq WHERE ${isChosen} AND instr(record, '"relay":{')
     ), spending AS (
       SELECT ${KEYS[by]} AS key, ${folders}, 1 AS tasks, input_tokens, output_tokens, cost_usd,
         ${MAY_HAVE_SPENT} AS spenders
       FROM tasks WHERE ${isChosen} AND seq NOT IN (SELECT remote_seq FROM remote WHERE is_stored_twice)
       UNION ALL
       SELECT key, cwd, root_cwd, count, below ->> '$.tokens.input', below ->> '$.tokens.output', below ->> 'cost_usd', count
       FROM (
         SELECT ${by === 'model' ? 'NULL' : KEYS[by]} AS key, ${folders}, below,
           (SELECT total(value) FROM json_each(below, '$.counts')) AS count
         FROM remote CROSS JOIN tasks ON seq = remote_seq WHERE below IS NOT NULL AND NOT is_stored_twice
       )
     )
     SELECT key, cwd, root_cwd, total(tasks) AS tasks, total(input_tokens) AS input, total(output_tokens) AS output,
       total(cost_usd) AS known_cost_usd,
       total(spenders) FILTER (WHERE cost_usd IS NULL) AS tasks_without_cost,
       total(spenders) FILTER (WHERE input_tokens IS NULL) AS tasks_without_tokens
     FROM spending GROUP BY key, cwd, root_cwd`,
    from,
    ...(tasks ? [JSON.stringify(tasks.map((task) => task.seq))] : []),
  );
  return rows.map(({ input, output, ...row }) => ({ ...row, tokens: { input, output } }));
}
