import { existsSync } from 'node:fs';
import { type BatchOutcome, isLive, type Outcome } from '../core/outcome.ts';
import { agentOf } from '../core/record.ts';
import { readReport } from '../core/report.ts';
import { oneLine, shortId } from '../core/text.ts';
import type { TaskDetail } from '../core/views.ts';
import type { Database } from '../store/database.ts';
import { latestTasksOfResumed } from '../store/piece-of-work.ts';
import { descendantsOf, recordOf, specOf, type TaskRow, worktreesOfDescendants } from '../store/tasks.ts';
import { activityOf, summarizer, tokensOf } from './listing.ts';
import { remoteOutcomeFields } from './remote.ts';

/** The results of `tasks` as they stand. The tasks need not be of one batch. */
export function batchOutcomeOf(db: Database, tasks: TaskRow[], now: number): BatchOutcome {
  const batches = new Set(tasks.map((task) => task.batch_id));
  const start = tasks.reduce((earliest, task) => Math.min(earliest, task.created_at), now);
  const end = tasks.reduce((latest, task) => Math.max(latest, task.ended_at ?? now), start);
  const latestTasks = latestTasksOfResumed(db, tasks);
  return {
    batch_id: batches.size === 1 ? (tasks[0]?.batch_id ?? null) : null,
    total_duration_seconds: seconds(end - start),
    results: tasks.map((task) => outcomeOf(db, task, latestTasks.get(task.id), now)),
  };
}

export function detailOf(db: Database, task: TaskRow): TaskDetail {
  const now = Date.now();
  const spec = specOf(db, task);
  return {
    ...summarizer(db, now)(task),
    goal: spec.goal,
    context: spec.context ?? null,
    access: task.access,
    can: agentOf(spec, recordOf(db, task, spec)).can,
    outcome: outcomeOf(db, task, latestTasksOfResumed(db, [task]).get(task.id), now),
  };
}

function outcomeOf(db: Database, task: TaskRow, latest: TaskRow | undefined, now: number): Outcome {
  const record = recordOf(db, task);
  const { did, found, issues } = readReport(record.text);
  const { worktree, filesMaybeModified, missedSteers } = record;
  const descendants = descendantsOf(db, task);
  return {
    task_index: task.task_index,
    task_id: task.id,
    ...(task.name !== null && { name: task.name }),
    status: task.status,
    exit_reason: task.exit_reason,
    error: task.error,
    ...(task.resumes_id !== null && { continues: task.resumes_id }),
    ...(latest && { latest: { task_id: latest.id, status: latest.status, exit_reason: latest.exit_reason } }),
    summary: record.text,
    report: { did, found, issues },
    files_modified: record.filesModified,
    ...(filesMaybeModified.length > 0 && { files_maybe_modified: filesMaybeModified }),
    warnings: descendants.length > 0 ? [...record.warnings, ...unmergedWorkWarning(db, task)] : record.warnings,
    denied: record.denied,
    agent: task.agent,
    model: record.model,
    api_calls: record.apiCalls,
    tool_calls: record.toolCalls,
    tokens: record.tokens,
    cost_usd: dollars(record.costUsd),
    duration_seconds: task.started_at === null ? null : seconds((task.ended_at ?? now) - task.started_at),
    ...(isLive(task.status) && { activity: activityOf(db, task, now) }),
    ...(descendants.length > 0 && { descendants: totalsOf(descendants) }),
    ...remoteOutcomeFields(record),
    ...(record.output !== undefined && { output: record.output }),
    ...(record.verify && { verify: record.verify }),
    ...(worktree && existsSync(worktree.path) && { worktree: { path: worktree.path, branch: worktree.branch } }),
    ...(missedSteers?.length ? { missed_steer: missedSteers.join('\n\n') } : {}),
  };
}

/** A parent can report success while its children's work still lies in their worktrees. */
function unmergedWorkWarning(db: Database, task: TaskRow): string[] {
  const kept = worktreesOfDescendants(db, task).filter(({ path }) => existsSync(path));
  const ids = kept.map(({ id }) => shortId(id));
  return ids.length > 0 ? [`work of its subagents waits for \`errand merge\`: ${oneLine(ids.join(', '), 400)}`] : [];
}

/** Adds up the figures that are known. The total cost is unknown if any task used tokens of unknown price. */
function totalsOf(tasks: TaskRow[]): NonNullable<Outcome['descendants']> {
  const counts: NonNullable<Outcome['descendants']>['counts'] = {};
  for (const { status } of tasks) counts[status] = (counts[status] ?? 0) + 1;
  const sum = (column: 'input_tokens' | 'output_tokens' | 'cost_usd') =>
    tasks.some((task) => task[column] !== null) ? tasks.reduce((total, task) => total + (task[column] ?? 0), 0) : null;
  const isPriced = tasks.every((task) => task.cost_usd !== null || task.input_tokens === null);
  return {
    counts,
    tokens: tokensOf({ input_tokens: sum('input_tokens'), output_tokens: sum('output_tokens') }),
    cost_usd: isPriced ? dollars(sum('cost_usd')) : null,
  };
}

function seconds(ms: number): number {
  return Math.max(0, Math.round(ms / 10) / 100);
}

function dollars(amount: number | null): number | null {
  return amount === null ? null : Number(amount.toPrecision(10));
}
