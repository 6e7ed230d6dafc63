import type { ListQuery, LogQuery } from '../core/delegation.ts';
import type { LogEntry } from '../core/events.ts';
import type { Tokens } from '../core/outcome.ts';
import type { AddressListing, Caller } from '../core/task.ts';
import { formatDuration, plural, shortId } from '../core/text.ts';
import type { TaskSummary, Workstate } from '../core/views.ts';
import type { Database } from '../store/database.ts';
import { readEvents } from '../store/events.ts';
import { latestTasksOfResumed } from '../store/piece-of-work.ts';
import { exhaustedQuotas } from '../store/quotas.ts';
import { openRunners } from '../store/runners.ts';
import {
  descendantsOfAll,
  lastEndedRoots,
  lastEndedTaskOfAddress,
  liveTasksOfAddress,
  recordFieldsOf,
  searchHistory,
  tasksOfLiveBatches,
  timelineFieldsOf,
} from '../store/task-lists.ts';
import { descendantsOf, findTask, liveTasksWithLocks, queueEntryOf, type TaskRow } from '../store/tasks.ts';
import { remoteSummaryFields, shownStatus, withRemoteState } from './remote.ts';
import { canSee, resolveIds, resolveTask, unique } from './scope.ts';

// What `errand ps`, `errand logs` and `errand agents` show.

const DEFAULT_TASKS = 200;
const DEFAULT_ENTRIES = 1000;

export function listTasks(db: Database, caller: Caller, query: ListQuery): TaskSummary[] {
  const tasks = matchingTasks(db, caller, query);
  const summarize = summarizer(db, tasks, Date.now());
  if (!query.signs) return tasks.map(summarize);
  const timelineFields = timelineFieldsOf(db, tasks);
  const latestTasks = latestTasksOfResumed(db, tasks);
  return tasks.map((task) => {
    const fields = timelineFields.get(task.seq);
    const summary = Object.assign(summarize(task), { signs: fields?.signs ?? [] }, remoteSummaryFields(fields?.remote));
    const latest = latestTasks.get(task.id);
    if (latest) summary.latest = { task_id: latest.id, status: latest.status, exit_reason: latest.exit_reason };
    return summary;
  });
}

export function matchingTasks(db: Database, caller: Caller, query: ListQuery): TaskRow[] {
  if (query.ids) return withDescendants(db, resolveIds(db, caller, query.ids));
  if (query.all) {
    const beforeSeq = query.before ? resolveTask(db, caller, query.before).seq : undefined;
    const filter = { ...query, ancestorId: caller.task?.id, beforeSeq, limit: query.limit ?? DEFAULT_TASKS };
    return searchHistory(db, filter).filter((task) => canSee(caller, task));
  }
  // A task's descendants end with it, so every live task is under a live root.
  const roots = [...tasksOfLiveBatches(db), ...lastEndedRoots(db, query.recent ?? 0)];
  return withDescendants(db, roots).filter((task) => canSee(caller, task));
}

function withDescendants(db: Database, tasks: TaskRow[]): TaskRow[] {
  return unique([...tasks, ...descendantsOfAll(db, tasks)]).sort((a, b) => a.seq - b.seq);
}

export function listEvents(db: Database, caller: Caller, query: LogQuery): LogEntry[] {
  return readEvents(db, {
    taskSeqs: loggedTasks(db, caller, query)?.map((task) => task.seq),
    after: query.after ?? 0,
    limit: query.limit ?? DEFAULT_ENTRIES,
    tail: query.tail ?? false,
  });
}

/** `undefined` stands for every task. */
function loggedTasks(db: Database, caller: Caller, query: LogQuery): TaskRow[] | undefined {
  if (query.ids) {
    const named = resolveIds(db, caller, query.ids);
    return query.descendants ? withDescendants(db, named) : named;
  }
  const callingTask = caller.task && findTask(db, caller.task.id);
  return callingTask && descendantsOf(db, callingTask).filter((task) => canSee(caller, task));
}

/** Gives a function that summarizes these tasks. What they have in common, such as their runners, is read only once. */
export function summarizer(db: Database, tasks: TaskRow[], now: number): (task: TaskRow) => TaskSummary {
  const whyQueued = queueReasons(db, now);
  const recordFields = recordFieldsOf(db, tasks);
  const pids = new Map(openRunners(db).map((runner) => [runner.id, runner.process?.pid]));
  return (task) => {
    const status = shownStatus(task);
    const isWatched = status === 'running';
    return {
      task_id: task.id,
      parent_id: task.parent_id,
      batch_id: task.batch_id,
      task_index: task.task_index,
      kind: task.kind,
      name: task.name,
      status,
      exit_reason: task.exit_reason,
      error: task.error,
      ...recordFields.get(task.seq),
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
    };
  };
}

/** What a live task is doing, in one line. `worker` is that of a remote task. */
export function activityOf(db: Database, task: TaskRow, now: number, worker: string | undefined): string {
  if (task.status === 'queued') return queueReasons(db, now)(task);
  const there = worker ? ` on ${worker}` : '';
  if (task.phase === 'queued') return task.step ?? task.phase;
  if (task.phase === 'approval')
    return `${task.step}; only the user can answer, and \`errand inbox\`${there} shows the whole call`;
  return `${task.step ?? task.phase}; last sign of life ${formatDuration(quietMs(task, now))} ago`;
}

function tokensOf({ input_tokens, output_tokens }: Pick<TaskRow, 'input_tokens' | 'output_tokens'>): Tokens | null {
  return input_tokens === null ? null : { input: input_tokens, output: output_tokens ?? 0 };
}

function quietMs(task: TaskRow, now: number): number {
  return task.phase === 'waiting' || task.phase === 'approval' ? 0 : Math.max(0, now - (task.last_sign_at ?? now));
}

/** Gives a function that says what a queued task is waiting for. The queue is read once, however many tasks are asked about. */
function queueReasons(db: Database, now: number): (task: TaskRow) => string {
  let quotas: Map<string, number> | undefined;
  let claimants: Map<string, TaskRow[]> | undefined;
  return (task) => {
    const { after, locks, quota } = queueEntryOf(task);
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
  for (const task of liveTasksWithLocks(db)) {
    for (const lock of queueEntryOf(task).locks) {
      const tasks = claimants.get(lock) ?? [];
      tasks.push(task);
      claimants.set(lock, tasks);
    }
  }
  return claimants;
}

export function workstateOf(db: Database, listing: AddressListing): Workstate {
  const local = localWorkstate(db, listing);
  if (listing.problem && local.state !== 'working') {
    return { ...local, state: 'failed', kind: null, task_id: null, message: listing.problem };
  }
  return withRemoteState(local, listing);
}

/** How a named agent stands: by what it is doing, or else by how its last task ended. */
function localWorkstate(db: Database, { address, description }: AddressListing): Workstate {
  const live = liveTasksOfAddress(db, address);
  const running = live.filter((task) => task.status === 'running');
  const runningAsk = running.find(({ kind }) => kind === 'ask');
  const task = runningAsk ?? running[0] ?? live[0] ?? lastEndedTaskOfAddress(db, address);
  const state = stateOf(task);
  const shown = state === 'idle' ? undefined : task;
  const kind = shown?.kind === 'ask' ? 'ask' : 'delegate';
  return {
    address,
    description,
    state,
    kind: shown ? kind : null,
    task_id: shown?.id ?? null,
    message: shown?.error ?? null,
    queued: live.length - running.length,
  };
}

function stateOf(task: TaskRow | undefined): Workstate['state'] {
  if (!task || task.exit_reason === 'completed' || task.exit_reason === 'stopped') return 'idle';
  if (shownStatus(task) === 'queued' || task.phase === 'waiting' || task.exit_reason === 'needs_input')
    return 'waiting';
  return task.status === 'running' ? 'working' : 'failed';
}
