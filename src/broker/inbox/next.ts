import { existsSync } from 'node:fs';
import type { TaskRecord } from '../../core/record.ts';
import type { Caller, TaskSpec } from '../../core/task.ts';
import { formatDuration, shellQuote, shellWord, shortId } from '../../core/text.ts';
import type { Database } from '../../store/database.ts';
import { isDismissed, type Waiting, whatWaits } from '../../store/inbox.ts';
import { latestTaskOfPiece, PieceOfWork } from '../../store/piece-of-work.ts';
import { findTask, specOf, type TaskRow } from '../../store/tasks.ts';
import { canSee } from '../scope.ts';

// The command that deals with a piece of work that waits. No text of a user's or an agent's goes into a command.

/** Bounds the walk up a chain of `after`, which every task of a long chain would otherwise make to its end. */
const MOST_DEPENDENCY_STEPS = 10;

/** The `next` of an outcome, whose piece of work ends with the task `latest`. */
export function nextForPiece(db: Database, caller: Caller, latest: TaskRow, record?: TaskRecord): string | undefined {
  const waiting = canSee(caller, latest) ? whatWaits(db, latest, { forParent: true, record }) : undefined;
  if (!waiting) return undefined;
  const next = nextCommand(db, caller, waiting);
  const isDone = next === dismissCommand(latest) && isDismissed(db, latest, { forTask: caller.task !== undefined });
  return isDone ? undefined : next;
}

export function nextCommand(db: Database, caller: Caller, { kind, piece, changes, handling }: Waiting): string {
  const { latest } = piece;
  const id = shortId(latest.id);
  if (kind === 'question' || kind === 'failed') return commandToGoOn(db, caller, piece);
  if (!changes) return dismissCommand(latest);
  // errand cannot tell that a patch has been applied.
  if ('patchFile' in changes) return `git apply --3way ${shellQuote(changes.patchFile)} && ${dismissCommand(latest)}`;
  if (kind === 'conflict') return handling?.next ?? `errand land ${id} --resolve`;
  if (kind === 'changed_checks') return `errand diff ${id} && ${takeCommand(caller, latest.id)}`;
  // Only completed work lands, or work that a person has finished.
  if (latest.status !== 'completed' && piece.filesChangedByHand().length === 0) return `errand merge ${id}`;
  const branch = caller.task ? undefined : piece.attachment()?.landedOn;
  return takeCommand(caller, latest.id) + (branch ? ` --branch ${shellWord(branch)}` : '');
}

/** A task takes its children's work into its own folder. Anybody else puts the work on a branch. */
export function takeCommand(caller: Caller, id: string): string {
  return `errand ${caller.task ? 'merge' : 'land'} ${shortId(id)}`;
}

export function resumeCommand(id: string): string {
  return `errand resume ${shortId(id)}`;
}

function dismissCommand(task: TaskRow): string {
  return `errand inbox --dismiss ${shortId(task.id)}`;
}

function commandToGoOn(db: Database, caller: Caller, piece: PieceOfWork): string {
  const { latest } = piece;
  const spec = specOf(db, latest);
  const lacksFunctions = spec.functions && !caller.functions && !caller.task;
  // A subagent goes on in its own worktree, even if the lead's worktree that it was started in is gone.
  const folders = [spec.cwd, piece.tasks[0]?.parent_id && piece.currentRecord().worktree?.path];
  if (lacksFunctions || !folders.some((folder) => folder && existsSync(folder))) return dismissCommand(latest);

  const cause = latest.exit_reason === 'dependency_failed' ? unfinishedDependency(db, piece) : undefined;
  if (!cause) return resumeWithArguments(latest, spec);
  // A batch's resume runs the tasks in their order. But it cannot answer the cause's question, or raise only its limit.
  const causeSpec = specOf(db, cause);
  const first = resumeArguments(cause, causeSpec) ? `${resumeWithArguments(cause, causeSpec)} && ` : '';
  return first + resumeCommand(piece.batchId);
}

function resumeWithArguments(task: TaskRow, spec: TaskSpec): string {
  const withArguments = (id: string, ...more: string[]) =>
    [resumeCommand(id), resumeArguments(task, spec), ...more].filter(Boolean).join(' ');
  if (spec.agent.can.resume || task.started_at === null) return withArguments(task.id);
  // An agent that keeps no conversation starts over if it is named, or through its batch. An ask is alone in its batch.
  return task.kind === 'ask'
    ? withArguments(task.batch_id)
    : withArguments(task.id, '--agent', shellWord(spec.agent.name));
}

/** What a resume needs so as not to end in the same way: a message, or twice the limit that was reached. */
function resumeArguments(task: TaskRow, spec: TaskSpec): string | undefined {
  const { agent, settings } = spec;
  switch (task.exit_reason) {
    case 'needs_input':
      return '"YOUR ANSWER"';
    case 'gave_up':
      return '"HOW TO GO ON"';
    case 'ceiling_active':
      return `--ceiling ${formatDuration(2 * settings.ceiling).replace(' ', '')}`;
    case 'max_iterations':
      // Other agents have limits of their own, which a new turn resets.
      return agent.driver === 'builtin' ? `--max-iterations ${2 * settings.max_iterations}` : undefined;
    case 'budget':
      return raisedBudget(task, spec);
    default:
      return undefined;
  }
}

/** One request to the model can pass a budget by far, so what was spent is doubled if that is more. */
function raisedBudget(task: TaskRow, { settings, batch }: TaskSpec): string {
  const error = task.error ?? '';
  const name = error.includes('max_cost_usd') ? 'max_cost_usd' : 'max_tokens';
  const limit = (error.includes("batch's") && batch?.[name]) || settings[name] || 0;
  const spent = name === 'max_tokens' ? (task.input_tokens ?? 0) + (task.output_tokens ?? 0) : (task.cost_usd ?? 0);
  const raised = 2 * Math.max(limit, name === 'max_tokens' ? spent : Number(spent.toFixed(2)));
  return raised > 0 ? `--${name.replaceAll('_', '-')} ${raised}` : '';
}

/** The task, earlier in the chain of `after`, that has ended without completing and so holds the piece up. */
function unfinishedDependency(db: Database, piece: PieceOfWork, steps = MOST_DEPENDENCY_STEPS): TaskRow | undefined {
  const unfinished = piece
    .dependencyIds()
    .flatMap((id) => findTask(db, id) ?? [])
    .map((task) => latestTaskOfPiece(db, task))
    .find((task) => task.ended_at !== null && task.status !== 'completed');
  if (unfinished?.exit_reason !== 'dependency_failed' || steps === 0) return unfinished;
  return unfinishedDependency(db, new PieceOfWork(db, unfinished), steps - 1) ?? unfinished;
}
