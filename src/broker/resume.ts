import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { ErrandError } from '../core/errors.ts';
import { agentOf, conversationKindOf, newRecord } from '../core/record.ts';
import type { ResumeRequest } from '../core/requests.ts';
import { narrowingOf, USER_ONLY, valueIn } from '../core/settings/lists.ts';
import { exceeds } from '../core/settings/values.ts';
import type { Environment } from '../core/settings.ts';
import type { Caller, Planner, TaskSpec } from '../core/task.ts';
import { shortId } from '../core/text.ts';
import { budgetOfBatch } from '../store/batches.ts';
import type { Database } from '../store/database.ts';
import { latestTaskOfPiece, PieceOfWork } from '../store/piece-of-work.ts';
import { findTask, recordOf, specOf, type TaskRow } from '../store/tasks.ts';
import { recordAround } from '../workspace/worktree/environment.ts';
import { requireAuthority, requireControl, resolveId, type Target } from './scope.ts';
import type { Continuation, SubmissionPlan } from './submit.ts';

/**
 * Plans a new task for the piece of work that the request names, or for each unfinished piece of a batch. The new task
 * continues the piece's latest task, with its settings, and waits for any task of the piece that is still live.
 */
export async function planResume(
  db: Database,
  env: Environment,
  planner: Planner,
  caller: Caller,
  request: ResumeRequest,
): Promise<SubmissionPlan> {
  if (request?.message !== undefined && typeof request.message !== 'string') {
    throw new ErrandError('invalid_input', 'The message of a resume must be text.');
  }
  const message = request?.message?.trim() || undefined;
  const target = resolveId(db, caller, request?.id);
  const named = target.tasks.map((task) => PieceOfWork.containing(db, task));
  await requireAuthority(db, async () => planner, caller, [...target.tasks, ...latestTasksOf(named)]);

  const pieces = target.kind === 'task' ? resumableAlone(named) : resumableOfBatch(target, named, message);
  requireControl(caller, latestTasksOf(pieces));
  if (caller.kind === 'agent' && !caller.task) refuseRightsOfLaterResume(db, target.tasks, pieces);
  refuseTriesOfBegunWork(request, pieces);
  const earlierSpecs = pieces.map((piece) => withExistingFolder(specToGoOnFrom(db, piece), env));
  const plan = await planner.resume(request, earlierSpecs, caller);

  const positions = new Map(pieces.map(({ latest }, index) => [latest.id, index]));
  const tasks: TaskSpec[] = [];
  const continuations: Continuation[] = [];
  for (const [index, piece] of pieces.entries()) {
    const earlier = earlierSpecs[index] ?? specOf(db, piece.latest);
    const planned = plan.tasks[index] ?? earlier;
    const { resumes, worktree, warnings } = piece.resumption(message);
    const restart = restartWarning(piece.latest, earlier, planned, target.kind === 'batch' || !!request.agent);
    const spec = { ...planned, resumes, warnings: [...planned.warnings, ...(restart ? [restart] : []), ...warnings] };
    tasks.push(spec);
    continuations.push({
      previous: piece.latest,
      after: [
        ...piece.dependencyIds().map((id) => currentDependency(db, id, positions)),
        ...piece.liveTasks.map((task) => task.id),
      ],
      record: { ...newRecord(spec), worktree },
    });
  }

  const budget = target.kind === 'batch' ? budgetOfBatch(db, target.tasks[0].batch_id) : {};
  return {
    ...plan,
    tasks,
    continuations,
    max_tokens: plan.max_tokens ?? budget.max_tokens,
    max_cost_usd: plan.max_cost_usd ?? budget.max_cost_usd,
  };
}

/** A further try would throw away the work that the resume is there to go on with. */
function refuseTriesOfBegunWork({ tries = 1 }: ResumeRequest, pieces: PieceOfWork[]): void {
  const begun = tries > 1 && pieces.find((piece) => piece.hasBegun());
  if (!begun) return;
  const cause = `A resume goes on with the work of task ${shortId(begun.latest.id)}, so it cannot have separate tries`;
  throw new ErrandError('invalid_input', `${cause}. Leave tries out, or delegate the task again.`);
}

/** Once a task with `tries` has begun, only the try that was kept goes on, with the agent that made it. */
function specToGoOnFrom(db: Database, piece: PieceOfWork): TaskSpec {
  const spec = specOf(db, piece.latest);
  if (spec.settings.tries === 1 || !piece.hasBegun()) return spec;
  const record = recordOf(db, piece.latest, spec);
  const fallbacks = spec.fallbacks.slice(record.agentIndex);
  return { ...spec, agent: agentOf(spec, record), fallbacks, settings: { ...spec.settings, tries: 1 } };
}

/**
 * A subagent may have been started in its lead's worktree, which is removed once it is merged. If the subagent has a
 * worktree of its own, it goes on as a task of the checkout that the lead's was made from.
 */
function withExistingFolder(spec: TaskSpec, env: Environment): TaskSpec {
  const lead = spec.worktree && !existsSync(spec.cwd) && recordAround(spec.cwd, env)?.worktree;
  if (!lead) return spec;
  const folder = join(lead.origin, relative(lead.path, spec.cwd));
  return withExistingFolder({ ...spec, cwd: existsSync(folder) ? folder : lead.origin }, env);
}

function latestTasksOf(pieces: PieceOfWork[]): TaskRow[] {
  return pieces.map((piece) => piece.latest);
}

/**
 * A resume keeps the settings of the piece's latest task. If the user gave that task rights that only a user can give,
 * an agent must not get them by resuming the earlier task that it knows of. A calling task is bounded by its own rights.
 */
function refuseRightsOfLaterResume(db: Database, named: TaskRow[], pieces: PieceOfWork[]): void {
  const resumed = new Set(latestTasksOf(pieces).map((task) => task.id));
  for (const task of named) {
    const latest = latestTaskOfPiece(db, task);
    if (latest === task || !resumed.has(latest.id)) continue;
    const before = specOf(db, task).settings;
    const now = specOf(db, latest).settings;
    const widened = USER_ONLY.find(
      (setting) => narrowingOf(setting) && exceeds(setting, valueIn([now], setting), valueIn([before], setting)),
    );
    if (!widened) continue;
    const cause = `Task ${shortId(task.id)} has been resumed with a wider ${widened.name}`;
    throw new ErrandError('access_denied', `${cause}, so only the user can go on with it.`);
  }
}

/** A piece can be resumed once its first task has ended, even while an earlier resume is under way. */
function resumableAlone(pieces: PieceOfWork[]): PieceOfWork[] {
  const unended = latestTasksOf(pieces).find((task) => task.ended_at === null && task.resumes_id === null);
  if (!unended) return pieces;
  throw new ErrandError(
    'wrong_state',
    `Task ${shortId(unended.id)} is still ${unended.status}. Steer it, or stop it first.`,
  );
}

/**
 * The pieces that have ended without completing. If there are none because another resume has just taken them, a
 * request with a message of its own goes on from that resume, so that the message is not lost.
 */
function resumableOfBatch({ tasks: [first] }: Target, pieces: PieceOfWork[], message?: string): PieceOfWork[] {
  const unfinished = pieces.filter((piece) => piece.liveTasks.length === 0 && piece.latest.status !== 'completed');
  if (unfinished.length > 0) return unfinished;
  const beingResumed = pieces.filter((piece) => piece.liveTasks.length > 0 && piece.latest.resumes_id !== null);
  if (message && beingResumed.length > 0) return beingResumed;

  const [live] = pieces.flatMap((piece) => piece.liveTasks);
  throw new ErrandError(
    'wrong_state',
    live
      ? `What has not completed is still running, queued or paused. To give it new settings, first stop batch ${shortId(live.batch_id)}.`
      : `Every task of batch ${shortId(first.batch_id)} has completed. To go on with one, give its id, such as ${shortId(first.id)}.`,
  );
}

/** An agent that keeps no conversation can only start over. That is refused, unless a batch or the agent is named. */
function restartWarning(task: TaskRow, earlier: TaskSpec, { agent }: TaskSpec, mayRestart: boolean) {
  const neverRan = task.started_at === null && task.ended_at !== null;
  if (neverRan || agent.can.resume || conversationKindOf(agent) !== conversationKindOf(earlier.agent)) return undefined;
  const reason = `${agent.name} keeps no conversation, so task ${shortId(task.id)} cannot be continued`;
  if (mayRestart) return `${reason}; it was run again from the start`;
  throw new ErrandError('unsupported', `${reason}. To run it again from the start, name this agent or another one.`);
}

/** A dependency may have been resumed since, or may be resumed by this very request. See `Continuation.after`. */
function currentDependency(db: Database, id: string, positions: Map<string, number>): number | string {
  const dependency = findTask(db, id);
  const latestId = dependency ? latestTaskOfPiece(db, dependency).id : id;
  return positions.get(latestId) ?? latestId;
}
