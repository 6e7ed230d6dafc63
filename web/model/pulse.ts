import { isLive, type Status } from '../../src/core/outcome.ts';
import type { TaskSummary } from '../../src/core/views.ts';

export const LIVE_PULSES = ['working', 'waiting', 'quiet', 'stuck', 'queued'] as const;

/** How a task stands, in one word. */
export type Pulse = (typeof LIVE_PULSES)[number] | Exclude<Status, 'running'>;

const QUIET_FROM = 0.25;
const STUCK_FROM = 0.5;

/** However long a task has run, only silence counts against it. */
export function pulseOf(task: TaskSummary): Pulse {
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
export type Group = (typeof LIVE_PULSES)[number] | 'ended';

export function groupOf(task: TaskSummary): Group {
  return isLive(task.status) ? (pulseOf(task) as Group) : 'ended';
}
