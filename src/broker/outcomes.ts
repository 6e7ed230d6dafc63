import { existsSync } from 'node:fs';
import { standingEvidence, whyOutdated } from '../core/attach.ts';
import { type CheckResult, type Evidence, evidenceOf } from '../core/checks/evidence.ts';
import { type BatchOutcome, isLive, type Outcome, type Try } from '../core/outcome.ts';
import { agentOf, type TaskRecord } from '../core/record.ts';
import { readReport } from '../core/report.ts';
import type { Environment } from '../core/settings.ts';
import type { Caller } from '../core/task.ts';
import { oneLine, shortId } from '../core/text.ts';
import { endedTry, totalFigures } from '../core/tries.ts';
import type { TaskDetail } from '../core/views.ts';
import { attachmentOf } from '../store/attachments.ts';
import { pendingSteers } from '../store/controls.ts';
import type { Database } from '../store/database.ts';
import { handlingOf } from '../store/handlings.ts';
import { whatWaits } from '../store/inbox.ts';
import { latestTaskOfPiece, latestTasksOfResumed, PieceOfWork } from '../store/piece-of-work.ts';
import { recordFieldsOf } from '../store/task-lists.ts';
import { descendantsOf, findTask, recordOf, specOf, type TaskRow, worktreesOfDescendants } from '../store/tasks.ts';
import { usageOfTasks } from '../store/usage.ts';
import { attachableOf } from './attach/conversation.ts';
import { nextForPiece, takeCommand } from './inbox/next.ts';
import { activityOf, summarizer } from './listing.ts';
import { remoteOutcomeFields, shownStatus } from './remote.ts';
import { canSee, unique } from './scope.ts';

const LONGEST_ERROR_OF_TRY = 300;

/** The results of `tasks` as they stand. The tasks need not be of one batch. */
export function batchOutcomeOf(db: Database, caller: Caller, tasks: TaskRow[], now: number): BatchOutcome {
  const batches = new Set(tasks.map((task) => task.batch_id));
  const start = tasks.reduce((earliest, task) => Math.min(earliest, task.created_at), now);
  const end = tasks.reduce((latest, task) => Math.max(latest, task.ended_at ?? now), start);
  const latestTasks = latestTasksOfResumed(db, tasks);
  return {
    batch_id: batches.size === 1 ? (tasks[0]?.batch_id ?? null) : null,
    total_duration_seconds: seconds(end - start),
    results: tasks.map((task) => outcomeOf(db, caller, task, latestTasks.get(task.id), now)),
  };
}

export function detailOf(db: Database, env: Environment, caller: Caller, task: TaskRow): TaskDetail {
  const now = Date.now();
  const spec = specOf(db, task);
  const piece = PieceOfWork.containing(db, task);
  const tasks = piece.tasks.filter((each) => canSee(caller, each));
  const handling = handlingOf(db, piece.latest);
  const { ceiling, max_iterations, max_tokens = null, max_cost_usd = null } = spec.settings;
  return {
    ...summarizer(db, [task], now)(task),
    goal: spec.goal,
    context: spec.context ?? null,
    access: task.access,
    can: agentOf(spec, recordOf(db, task, spec)).can,
    outcome: outcomeOf(db, caller, task, latestTasksOfResumed(db, [task]).get(task.id), now),
    piece: tasks.map(summarizer(db, tasks, now)),
    ...(handling && { handling }),
    attach: attachableOf(db, env, caller, piece),
    pending_steers: pendingSteers(db, task.id),
    limits: { ceiling_seconds: ceiling / 1000, max_iterations, max_tokens, max_cost_usd },
  };
}

function outcomeOf(db: Database, caller: Caller, task: TaskRow, latest: TaskRow | undefined, now: number): Outcome {
  const record = recordOf(db, task);
  const { did, found, issues } = readReport(record.text);
  const { worktree, filesMaybeModified, missedSteers } = record;
  const descendants = descendantsOf(db, task);
  const { warnings, next } = followUpOf(db, caller, task, latest, record);
  const standing = standingEvidence(evidenceOf(record), attachmentOf(db, task));
  const outdated = standing.outdated_evidence;
  const doubts = outdated ? [`its check no longer counts, because ${whyOutdated(outdated)}`] : [];
  const figures = totalFigures(record);
  const tries = endedTriesOf(task, record);
  return {
    task_index: task.task_index,
    task_id: task.id,
    ...(task.name !== null && { name: task.name }),
    status: shownStatus(task),
    exit_reason: task.exit_reason,
    error: task.error,
    ...(task.ended_at !== null && standing),
    ...(task.resumes_id !== null && { continues: task.resumes_id }),
    ...(latest && { latest: { task_id: latest.id, status: latest.status, exit_reason: latest.exit_reason } }),
    summary: record.text,
    report: { did, found, issues },
    files_modified: record.filesModified,
    ...(filesMaybeModified.length > 0 && { files_maybe_modified: filesMaybeModified }),
    warnings: [...doubts, ...record.warnings, ...warnings],
    denied: record.denied,
    agent: task.agent,
    model: record.model,
    ...figures,
    cost_usd: dollars(figures.cost_usd),
    duration_seconds: task.started_at === null ? null : seconds((task.ended_at ?? now) - task.started_at),
    ...(isLive(task.status) && { activity: activityOf(db, task, now, record.relay?.worker) }),
    ...(descendants.length > 0 && { descendants: totalsOf(db, descendants) }),
    ...remoteOutcomeFields(record),
    ...(record.output !== undefined && { output: record.output }),
    ...(record.verify && { verify: record.verify }),
    ...(record.hidden && { verify_hidden: hiddenCheckFor(caller, record.hidden) }),
    ...(tries.length > 0 && { tries }),
    ...(worktree && existsSync(worktree.path) && { worktree: { path: worktree.path, branch: worktree.branch } }),
    ...(missedSteers?.length ? { missed_steer: missedSteers.join('\n\n') } : {}),
    ...(next && { next }),
  };
}

/** The try that the record describes ends with its task, unless it had ended before and the next was yet to begin. */
function endedTriesOf({ agent, exit_reason, error, started_at }: TaskRow, record: TaskRecord): Try[] {
  const { tries, nextTry, relay } = record;
  if (relay) return relay.tries ?? [];
  if (!tries || started_at === null || exit_reason === 'dependency_failed') return [];
  const ending = nextTry?.after ?? (exit_reason && { reason: exit_reason, error });
  return [...tries, ...(ending ? [endedTry(record, agent, ending)] : [])].map((each) => ({
    ...each,
    error: each.error && oneLine(each.error, LONGEST_ERROR_OF_TRY),
    cost_usd: dollars(each.cost_usd),
  }));
}

/** The settings may give a task and its children the same hidden check, which the task must not learn from theirs. */
function hiddenCheckFor({ task }: Caller, check: CheckResult): CheckResult {
  return task?.spec.settings.verify_hidden ? { command: '', passed: check.passed, output: '' } : check;
}

/** What is left to do. A parent can report success while its children's work still lies in their worktrees. */
function followUpOf(db: Database, caller: Caller, task: TaskRow, latest: TaskRow | undefined, record: TaskRecord) {
  const next = latest ? nextForPiece(db, caller, latest) : nextForPiece(db, caller, task, record);
  const unmerged = unmergedWorkBelow(db, task);
  if (unmerged.length === 0) return { warnings: [], next };
  const command = takeCommand(caller, task.id);
  const ids = oneLine(unmerged.map(({ id }) => shortId(id)).join(', '), 400);
  return {
    warnings: [`work of its subagents waits for \`${command}\`: ${ids}`],
    next: next ?? ((latest ?? task).status === 'completed' ? command : undefined),
  };
}

/** The latest task of each piece with untaken changes that `task`, or a task that it continues, has started. */
function unmergedWorkBelow(db: Database, task: TaskRow): TaskRow[] {
  const kept = new PieceOfWork(db, task).tasks
    .flatMap((parent) => worktreesOfDescendants(db, parent))
    .filter(({ path }) => existsSync(path));
  const latestTasks = kept.flatMap(({ id }) => findTask(db, id) ?? []).map((each) => latestTaskOfPiece(db, each));
  return unique(latestTasks).filter((latest) => whatWaits(db, latest)?.changes);
}

export function countStatuses(tasks: TaskRow[]): Partial<Record<TaskRow['status'], number>> {
  const counts: Partial<Record<TaskRow['status'], number>> = {};
  for (const status of tasks.map(shownStatus)) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

/** Adds up the figures that are known. The total cost is unknown if that of any task is. */
function totalsOf(db: Database, tasks: TaskRow[]): NonNullable<Outcome['descendants']> {
  const evidence: Partial<Record<Evidence, number>> = {};
  for (const { evidence: kind } of recordFieldsOf(db, tasks).values()) {
    if (kind) evidence[kind] = (evidence[kind] ?? 0) + 1;
  }
  const { tokens, cost_usd } = usageOfTasks(db, { tasks }).total;
  return {
    counts: countStatuses(tasks),
    evidence,
    tokens: tokens.input + tokens.output > 0 ? tokens : null,
    cost_usd,
  };
}

function seconds(ms: number): number {
  return Math.max(0, Math.round(ms / 10) / 100);
}

function dollars(amount: number | null): number | null {
  return amount === null ? null : Number(amount.toPrecision(10));
}
