import { existsSync } from 'node:fs';
import { locate } from '../config/projects/locate.ts';
import { readRegistry } from '../config/projects/registry.ts';
import { parseDuration } from '../core/duration.ts';
import { ErrandError } from '../core/errors.ts';
import { isRecord } from '../core/json.ts';
import type { Caller } from '../core/task.ts';
import { sumUsageTotals, USAGE_GROUPINGS, type Usage, type UsageGroup, type UsageQuery } from '../core/usage.ts';
import type { Database } from '../store/database.ts';
import type { Store } from '../store/store.ts';
import { descendantsOfAll } from '../store/task-lists.ts';
import { findTask, type TaskRow } from '../store/tasks.ts';
import { type UsageRow, usageOfTasks } from '../store/usage.ts';

/** What the tasks that the caller can see have spent. */
export function readUsage({ db, home }: Store, caller: Caller, query: UsageQuery = {}): Usage {
  const { by = 'agent', since } = validQuery(query);
  const from = since === undefined ? undefined : Date.now() - parseDuration(since, 'since');
  const { total, rows } = usageOfTasks(db, { from, tasks: scopeOf(db, caller) }, by);

  const keyOf = by === 'project' ? projectNamer(home) : (row: UsageRow) => row.key;
  const rowsByKey = new Map<string | null, UsageRow[]>();
  for (const row of rows) {
    const key = keyOf(row);
    const sharingKey = rowsByKey.get(key) ?? [];
    sharingKey.push(row);
    rowsByKey.set(key, sharingKey);
  }
  const groups = [...rowsByKey].map(([key, parts]) => ({ key, ...sumUsageTotals(parts) }));
  return { by, total, groups: groups.sort(by === 'day' ? newestFirst : costliestFirst) };
}

function validQuery(query: UsageQuery): UsageQuery {
  const refusal = (problem: string) => new ErrandError('invalid_input', problem);
  if (!isRecord(query)) throw refusal('The options of usage must be an object.');
  const { by, since, ...others } = query;
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw refusal(`usage has the options since and by, but no "${unknown}".`);
  if (by !== undefined && !USAGE_GROUPINGS.some((grouping) => grouping === by)) {
    throw refusal(`by must be one of ${USAGE_GROUPINGS.join(', ')}, not ${JSON.stringify(by)}.`);
  }
  if (since !== undefined && typeof since !== 'string' && typeof since !== 'number') {
    throw refusal('since must be a duration, such as 7d.');
  }
  return query;
}

/** A caller that is a task sees the descendants of its own piece of work. `undefined` stands for every task. */
function scopeOf(db: Database, { task }: Caller): TaskRow[] | undefined {
  if (!task) return undefined;
  const piece = [task.id, ...(task.resumedIds ?? [])].flatMap((id) => findTask(db, id) ?? []);
  return descendantsOfAll(db, piece);
}

/** A task that began outside any project counts for the one that its folder is in now, or else for its repository. */
function projectNamer(home: string): (row: UsageRow) => string | null {
  const projects = readRegistry(home);
  const names = new Map<string, string>();
  return ({ key, cwd, root_cwd }) => {
    if (cwd === null) return key;
    // A subagent's folder may have been its lead's worktree, of which nothing is left to tell where it belonged.
    const folder = root_cwd === null || existsSync(cwd) ? cwd : root_cwd;
    if (!names.has(folder)) {
      const { project, repository } = locate(folder, projects);
      names.set(folder, project?.name ?? repository ?? folder);
    }
    return names.get(folder) ?? null;
  };
}

function newestFirst(a: UsageGroup, b: UsageGroup): number {
  return String(b.key).localeCompare(String(a.key));
}

function costliestFirst(a: UsageGroup, b: UsageGroup): number {
  const tokensOf = ({ tokens }: UsageGroup) => tokens.input + tokens.output;
  return b.known_cost_usd - a.known_cost_usd || tokensOf(b) - tokensOf(a) || b.tasks - a.tasks;
}
