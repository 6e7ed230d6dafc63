import { plural } from '../../src/core/text.ts';
import type { TaskSummary } from '../../src/core/views.ts';
import { type Axis, percentAt } from '../model/axis.ts';
import { pulseOf, windowSpent } from '../model/pulse.ts';
import { runningTime, span } from '../model/words.ts';

/** A task's life: a line while it was queued, a band while it ran, marks for its signs of life, and its silence. */
export function Bar({ task, axis }: { task: TaskSummary; axis: Axis }) {
  const { created_at, started_at, ended_at, signs = [] } = task;
  const end = ended_at ?? axis.to;
  if (end < axis.from) return <div className="bar past">ended {span(axis.to - end)} ago</div>;

  const between = (from: number, to: number) => ({
    left: `${percentAt(axis, from)}%`,
    width: `${percentAt(axis, to) - percentAt(axis, from)}%`,
  });
  const timeOf = (seconds: number) => Math.min(end, created_at + seconds * 1000);
  const marks = signs
    .filter(([, to]) => timeOf(to) >= axis.from)
    .map((stretch) => stretch.map((seconds) => percentAt(axis, timeOf(seconds)).toFixed(2)))
    .map(([from, to]) => `M${from} 0H${to}V1H${from}Z`);
  const isQueued = task.phase === 'queued';
  const silentSince = silenceOf(task, end);
  const label = `Queued ${span((started_at ?? end) - created_at)}, ran ${runningTime(task, end)}, with signs of life in ${plural(signs.length, 'burst')}`;

  return (
    <div className="bar" role="img" aria-label={label}>
      <span className="bar-queue" style={between(created_at, isQueued ? end : (started_at ?? end))} />
      {started_at !== null && !isQueued && <span className="bar-run" style={between(started_at, end)} />}
      {silentSince !== undefined && <span className="bar-silence" style={between(silentSince, end)} />}
      <svg viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden>
        <path d={marks.join('')} />
      </svg>
    </div>
  );
}

/** The start of a silence that worries, or that ended the task. */
function silenceOf(task: TaskSummary, end: number): number | undefined {
  if (task.exit_reason === 'inactivity') return task.created_at + (task.signs?.at(-1)?.[1] ?? 0) * 1000;
  return ['quiet', 'stuck'].includes(pulseOf(task)) ? end - (task.quiet_seconds ?? 0) * 1000 : undefined;
}

/** How much more silence would end the task. Each sign of life fills it again. */
export function Fuse({ task }: { task: TaskSummary }) {
  if (task.window_seconds === null || task.phase === 'waiting') return <span className="fuse" />;
  const left = 1 - windowSpent(task);
  const seconds = left * task.window_seconds;
  // A figure that ticks draws the eye, so it does that only near the end.
  const step = seconds > 180 ? 60 : 1;
  return (
    <span className="fuse">
      <span className="fuse-track">
        <span style={{ width: `${left * 100}%` }} />
      </span>
      {span(Math.ceil(seconds / step) * step * 1000)}
      <span className="unseen"> of its window left</span>
    </span>
  );
}
