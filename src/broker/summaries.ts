import type { Tokens } from '../core/outcome.ts';
import { formatDuration, plural, shortId } from '../core/text.ts';
import type { TaskSummary } from '../core/views.ts';
import type { Database } from '../store/database.ts';
import { exhaustedQuotas } from '../store/quotas.ts';
import { openRunners } from '../store/runners.ts';
import { findTask, liveTasks, type TaskRow, ticketOf } from '../store/task-rows.ts';

export type ListedTask = TaskRow & { recorded?: Pick<TaskSummary, 'signs' | 'worker' | 'remote_descendants'> };

export function summarizer(db: Database, now: number): (task: ListedTask) => TaskSummary {
  const whyQueued = queueReasons(db, now);
  const pids = new Map(openRunners(db).map((runner) => [runner.id, runner.process?.pid]));
  return (task) => {
    // A running task is in the phase `queued` until a worker takes it, and cannot show life before then.
    const isWatched = task.status === 'running' && task.phase !== 'queued';
    return {
      task_id: task.id,
      parent_id: task.parent_id,
      batch_id: task.batch_id,
      task_index: task.task_index,
      kind: task.kind,
      name: task.name,
      status: task.status,
      exit_reason: task.exit_reason,
      error: task.error,
      goal: task.goal,
      agent: task.agent,
      project: task.project,
      address: task.kind === 'ask' ? task.address : null,
      cwd: task.cwd,
      phase: task.phase,
      step: task.status === 'queued' ? whyQueued(task) : task.step,
      last_sign: task.last_sign,
      quiet_seconds: isWatched ? Math.round(quietMs(task, now) / 100) / 10 : null,
      window_seconds: isWatched && task.window_ms !== null ? task.window_ms / 1000 : null,
      runner_pid: task.ended_at === null ? (pids.get(task.runner_id) ?? null) : null,
      tokens: tokensOf(task),
      cost_usd: task.cost_usd,
      created_at: task.created_at,
      started_at: task.started_at,
      ended_at: task.ended_at,
      ...task.recorded,
    };
  };
}

/** What a live task is doing, in one line. */
export function activityOf(db: Database, task: TaskRow, now: number): string {
  if (task.status === 'queued') return queueReasons(db, now)(task);
  return `${task.step ?? task.phase}; last sign of life ${formatDuration(quietMs(task, now))} ago`;
}

export function tokensOf({
  input_tokens,
  output_tokens,
}: Pick<TaskRow, 'input_tokens' | 'output_tokens'>): Tokens | null {
  return input_tokens === null ? null : { input: input_tokens, output: output_tokens ?? 0 };
}

function quietMs(task: TaskRow, now: number): number {
  return task.phase === 'waiting' ? 0 : Math.max(0, now - (task.last_sign_at ?? now));
}

/** What each queued task is behind. The queue is read once, however many tasks are asked about. */
function queueReasons(db: Database, now: number): (task: TaskRow) => string {
  let quotas: Map<string, number> | undefined;
  let claimants: Map<string, TaskRow[]> | undefined;
  return (task) => {
    const { after, locks, quota } = ticketOf(task);
    const awaited = after.flatMap((id) => findTask(db, id) ?? []).filter((earlier) => earlier.ended_at === null);
    if (awaited.length > 0) return `after ${awaited.map((earlier) => earlier.name ?? shortId(earlier.id)).join(', ')}`;

    quotas ??= exhaustedQuotas(db, now);
    const resetsAt = quota === undefined ? undefined : quotas.get(quota);
    if (resetsAt) return `${task.agent} is out of quota for another ${formatDuration(resetsAt - now)}`;

    if (locks.length > 0) claimants ??= claimantsByLock(db);
    const rivals = locks.flatMap((lock) => claimants?.get(lock) ?? []);
    const ahead = [...new Set(rivals.filter((other) => other.status === 'running' || other.seq < task.seq))];
    const next = ahead.find((other) => other.status === 'running') ?? ahead[0];
    return next
      ? `behind ${plural(ahead.length, next.kind === 'ask' ? 'ask' : 'task')}, first ${shortId(next.id)}: ${next.goal}`
      : 'waiting for a slot';
  };
}

function claimantsByLock(db: Database): Map<string, TaskRow[]> {
  const claimants = new Map<string, TaskRow[]>();
  for (const task of liveTasks(db, "needs ->> 'locks' != '[]'")) {
    for (const lock of ticketOf(task).locks) claimants.get(lock)?.push(task) ?? claimants.set(lock, [task]);
  }
  return claimants;
}
