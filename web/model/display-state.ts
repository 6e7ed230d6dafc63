import { isLive, type Status } from '../../src/core/outcome.ts';
import type { TaskSummary } from '../../src/core/views.ts';

export const LIVE_STATES = ['working', 'waiting', 'quiet', 'stuck', 'queued'] as const;

/** How a task stands, in one word. */
export type DisplayState = (typeof LIVE_STATES)[number] | Exclude<Status, 'running'>;

const QUIET_FROM = 0.25;
const STUCK_FROM = 0.5;

/** However long a task has run, only silence counts against it. */
export function displayStateOf(task: TaskSummary): DisplayState {
  if (task.status !== 'running') return task.status;
  if (task.phase === 'waiting' || task.phase === 'queued') return task.phase;
  const spent = windowSpent(task);
  if (spent >= STUCK_FROM) return 'stuck';
  if (task.phase === 'backoff') return 'waiting';
  return spent >= QUIET_FROM ? 'quiet' : 'working';
}

/** The share of its inactivity window that a task has spent in silence. */
export function windowSpent({ quiet_seconds, window_seconds }: TaskSummary): number {
  return window_seconds ? Math.min(1, (quiet_seconds ?? 0) / window_seconds) : 0;
}

/** What the counts at the top of the page sort tasks into. */
export type StateGroup = (typeof LIVE_STATES)[number] | 'ended';

export function stateGroupOf(task: TaskSummary): StateGroup {
  return isLive(task.status) ? (displayStateOf(task) as StateGroup) : 'ended';
}

export { displayStateOf as pulseOf }; // FORWARD
