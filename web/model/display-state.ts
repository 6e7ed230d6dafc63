import { isLive, type Status } from '../../src/core/outcome.ts';
import type { TaskSummary } from '../../src/core/views.ts';

export const LIVE_STATES = ['needs approval', 'working', 'waiting', 'quiet', 'stuck', 'queued'] as const;

/**
 * The one word that the page shows for a task. It is the task's status, except that `running` is split by what the task
 * is doing and by how long it has been silent.
 */
export type DisplayState = (typeof LIVE_STATES)[number] | Exclude<Status, 'running'>;

/** The shares of its inactivity window after which a silent task is shown as quiet, and as stuck. */
const QUIET_FROM = 0.25;
const STUCK_FROM = 0.5;

/** Only silence makes a task quiet or stuck. How long the task has run does not matter. */
export function displayStateOf(task: TaskSummary): DisplayState {
  if (task.status !== 'running') return task.status;
  if (task.phase === 'approval') return 'needs approval';
  if (task.phase === 'waiting' || task.phase === 'queued') return task.phase;
  const spent = windowSpent(task);
  if (spent >= STUCK_FROM) return 'stuck';
  if (task.phase === 'backoff') return 'waiting';
  return spent >= QUIET_FROM ? 'quiet' : 'working';
}

/** Whether a task has been silent for long enough that the page points it out. */
export function isSilent(task: TaskSummary): boolean {
  const state = displayStateOf(task);
  return state === 'quiet' || state === 'stuck';
}

/** Returns the share of its inactivity window that a task has spent in silence, from 0 to 1. */
export function windowSpent({ quiet_seconds, window_seconds }: TaskSummary): number {
  return window_seconds ? Math.min(1, (quiet_seconds ?? 0) / window_seconds) : 0;
}

/** The groups that are counted at the top of the page: each live state, and one group for all ended tasks. */
export type StateGroup = (typeof LIVE_STATES)[number] | 'ended';

export function stateGroupOf(task: TaskSummary): StateGroup {
  return isLive(task.status) ? (displayStateOf(task) as StateGroup) : 'ended';
}
