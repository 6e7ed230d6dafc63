// The time axis that the bars of a timeline share.

import { formatDuration } from '../../src/core/text.ts';
import type { TaskSummary } from '../../src/core/views.ts';

/** The stretch of time that a timeline shows, in epoch milliseconds. */
export interface Axis {
  from: number;
  to: number;
  endsNow: boolean;
}

const SHORTEST_LIVE_MS = 10_000;
const MAX_TICKS = 5;
const STEPS_MS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200].map(
  (seconds) => seconds * 1000,
);
const DAY_MS = 86_400_000;

/** Returns an axis that covers the whole life of the tasks. If `now` is given, the axis ends there. */
export function axisOver(tasks: TaskSummary[], now?: number): Axis {
  const to = now ?? tasks.reduce((latest, { ended_at }) => Math.max(latest, ended_at ?? 0), 0);
  const latestStart = to - (now === undefined ? 1 : SHORTEST_LIVE_MS);
  const from = tasks.reduce((earliest, { created_at }) => Math.min(earliest, created_at), latestStart);
  return { from, to, endsNow: now !== undefined };
}

/** Returns the position of a time on the axis, from 0 to 100. */
export function percentAt({ from, to }: Axis, at: number): number {
  return Math.min(100, Math.max(0, ((at - from) / (to - from)) * 100));
}

/** Places ticks at round distances: back from now on a live axis, and otherwise forward from the start. */
export function ticksOf(axis: Axis): { percent: number; label: string }[] {
  const length = axis.to - axis.from;
  const step = STEPS_MS.find((ms) => length / ms < MAX_TICKS) ?? Math.ceil(length / MAX_TICKS / DAY_MS) * DAY_MS;
  return Array.from({ length: Math.floor(length / step) + 1 }, (_, index) => {
    const distance = index * step;
    return axis.endsNow
      ? { percent: percentAt(axis, axis.to - distance), label: index ? `−${formatDuration(distance)}` : 'now' }
      : { percent: percentAt(axis, axis.from + distance), label: index ? formatDuration(distance) : '0' };
  });
}
