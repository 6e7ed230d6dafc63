// The words and figures that the page shows for a task.

import type { ExitReason } from '../../src/core/outcome.ts';
import { formatDuration, formatWholeSeconds, oneLine } from '../../src/core/text.ts';
import type { Phase, TaskSummary } from '../../src/core/views.ts';
import { isSilent } from './display-state.ts';
import type { Totals } from './tree.ts';

const UNKNOWN = '–';

export const WHY_ENDED: Record<ExitReason, string> = {
  completed: 'It gave its final answer',
  needs_input: 'It has a question',
  gave_up: 'It could not go on',
  inactivity: 'It showed no sign of life for a whole window',
  ceiling_active: 'It was still at work at its time ceiling',
  stopped: 'It was stopped',
  runner_lost: 'Its runner was lost',
  no_answer: 'It ended without an answer',
  provider_error: "Its model's provider failed",
  launch_error: 'Its agent did not start',
  agent_died: 'Its agent died',
  max_iterations: 'It used all its turns',
  looping: 'It kept making the same call',
  budget: 'It used up its budget',
  verify_failed: 'Its check did not pass',
  schema_failed: 'Its answer did not match the schema',
  dependency_failed: 'A task before it did not complete',
};

const WAITING_FOR: Partial<Record<Phase, string>> = {
  waiting: 'for the tasks that it started',
  backoff: 'to try again',
};

export function headlineOf({ name, goal }: TaskSummary): string {
  return oneLine(name ?? goal, 140);
}

/** Describes what a task is doing, how long it has been silent, or how it ended. This text follows the task's state. */
export function activityOf(task: TaskSummary): string {
  const { exit_reason, error, phase, step, quiet_seconds, last_sign } = task;
  if (exit_reason) {
    if (exit_reason === 'completed') return error ?? runningTime(task, 0);
    return error ?? WHY_ENDED[exit_reason];
  }
  if (isSilent(task)) {
    const where = step ? `in ${step}` : `after ${last_sign}`;
    return `silent for ${formatWholeSeconds((quiet_seconds ?? 0) * 1000)} ${where}`;
  }
  // The state's label says the step's first words already.
  if (step && phase === 'approval') return step.replace(/^needs approval:? /, '');
  if (step && phase !== 'waiting') return step;
  return WAITING_FOR[phase] ?? phase;
}

export function runningTime({ started_at, ended_at }: TaskSummary, now: number): string {
  if (started_at === null) return UNKNOWN;
  return ended_at === null ? formatWholeSeconds(now - started_at) : formatDuration(ended_at - started_at);
}

const COMPACT_NUMBER = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export function tokenText(count: number | null | undefined): string {
  return typeof count === 'number' ? COMPACT_NUMBER.format(count).replace('K', 'k') : UNKNOWN;
}

export function costText({ cost, partial }: Pick<Totals, 'cost' | 'partial'>): string {
  if (cost === null) return UNKNOWN;
  return `${partial ? '≥' : ''}$${cost.toFixed(cost > 0 && cost < 0.01 ? 4 : 2)}`;
}

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' });
const DAY_AND_TIME_FORMAT = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: 'numeric',
  minute: '2-digit',
});
const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium' });

/** Formats a time in less detail the older it is: the time for today, the day and time for this year, or the date. */
export function dateTimeText(at: number): string {
  const then = new Date(at);
  const today = new Date();
  if (then.toDateString() === today.toDateString()) return TIME_FORMAT.format(at);
  return (then.getFullYear() === today.getFullYear() ? DAY_AND_TIME_FORMAT : DATE_FORMAT).format(at);
}

export function capitalized(word: string): string {
  return word.charAt(0).toUpperCase() + word.slice(1);
}
