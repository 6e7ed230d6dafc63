import { ChevronDown, ChevronRight } from 'lucide-react';
import { memo, useCallback, useMemo, useState } from 'react';
import { formatWholeSeconds, plural } from '../../src/core/text.ts';
import type { TaskSummary } from '../../src/core/views.ts';
import { type Axis, percentAt, ticksOf } from '../model/axis.ts';
import { displayStateOf, isSilent, windowSpent } from '../model/display-state.ts';
import { activityOf, costText, runningTime, tokenText } from '../model/format.ts';
import { rowsOf, type TaskNode, type TreeRow } from '../model/tree.ts';
import { LongList } from './long-list.tsx';
import { AgentLabel, EvidenceLabel, LatestLabel, StateIcon, StateLabel, TaskTitle } from './task-labels.tsx';

const keyOf = ({ task }: TreeRow) => task.task_id;

/** Shows trees of tasks, with a bar for each task on a shared time axis. */
export function Timeline({ trees, axis }: { trees: TaskNode[]; axis: Axis }) {
  const [folded, setFolded] = useState<ReadonlySet<string>>(new Set());
  const rows = useMemo(() => rowsOf(trees, folded), [trees, folded]);
  const toggle = useCallback(
    (id: string) => setFolded((ids) => new Set(ids.has(id) ? [...ids].filter((other) => other !== id) : [...ids, id])),
    [],
  );
  return (
    <LongList label="Tasks" items={rows} keyOf={keyOf} rowHeight={46} header={<Header axis={axis} />}>
      {(row) => <TaskRow row={row} axis={axis} isFolded={folded.has(keyOf(row))} toggle={toggle} />}
    </LongList>
  );
}

function Header({ axis }: { axis: Axis }) {
  return (
    <div className="list-head timeline-row" aria-hidden>
      <span className="task-cell">Task</span>
      <span className="axis">
        {ticksOf(axis).map(({ percent, label }) => (
          <span key={label} data-label={label} style={{ left: `${percent}%` }}>
            {label}
          </span>
        ))}
      </span>
      <span className="window-left">{axis.endsNow && 'Window left'}</span>
      <span className="figure">Tokens</span>
      <span className="figure">Cost</span>
    </div>
  );
}

interface RowProps {
  row: TreeRow;
  axis: Axis;
  isFolded: boolean;
  toggle(id: string): void;
}

const TaskRow = memo(({ row, axis, isFolded, toggle }: RowProps) => {
  const { task, parent, children, guides, totals } = row;
  const state = displayStateOf(task);
  const activity = activityOf(task);
  const stuckBelow = totals.stuck - (state === 'stuck' ? 1 : 0);
  const figure = totals.tasks > 1 ? 'figure total' : 'figure';
  return (
    <div className="row timeline-row" data-display-state={state}>
      <div className="task-cell">
        {guides.map((continues, level) => (
          <span key={level} className="guide" data-continues={continues} data-joins={connectorKind(row, level)} />
        ))}
        <span className="node" data-branches={children.length > 0 && !isFolded}>
          <StateIcon state={state} />
        </span>
        <div className="task-lines">
          <div>
            <TaskTitle task={task} />
            {children.length > 0 && (
              <button
                type="button"
                className="fold"
                aria-expanded={!isFolded}
                aria-label={`${plural(totals.tasks - 1, 'task')} below`}
                onClick={() => toggle(task.task_id)}
              >
                {isFolded ? <ChevronRight /> : <ChevronDown />}
                {totals.tasks - 1}
                {isFolded && stuckBelow > 0 && <StateIcon state="stuck" />}
              </button>
            )}
          </div>
          <div className="second-line">
            <StateLabel state={state} />
            <EvidenceLabel task={task} />
            <LatestLabel task={task} />
            <span className="activity">{activity}</span>
            <AgentLabel task={task} parent={parent} />
          </div>
        </div>
      </div>
      <TaskBar task={task} axis={axis} />
      <WindowLeft task={task} />
      <span className={figure}>
        {tokenText(totals.tokens)}
        <span className="unseen"> tokens</span>
      </span>
      <span className={figure}>{costText(totals)}</span>
    </div>
  );
});

/** Only a row's last guide connects to the task, and that line is drawn by the kind of the task. */
function connectorKind({ task, guides }: TreeRow, level: number) {
  return level === guides.length - 1 ? task.kind : undefined;
}

/**
 * Draws a task's life: a line while it was queued, a band while it ran, marks for its signs of life, and its silence.
 */
function TaskBar({ task, axis }: { task: TaskSummary; axis: Axis }) {
  const { created_at, started_at, ended_at, signs = [] } = task;
  const end = ended_at ?? axis.to;
  if (end < axis.from) return <div className="bar past">ended {formatWholeSeconds(axis.to - end)} ago</div>;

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
  const silentSince = silenceStart(task, end);
  const queuedFor = formatWholeSeconds((started_at ?? end) - created_at);
  const bursts = plural(signs.length, 'burst');
  const label = `Queued ${queuedFor}, ran ${runningTime(task, end)}, with signs of life in ${bursts}`;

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

/** Returns when the task fell silent, if the task is quiet or stuck, or if it was ended for its silence. */
function silenceStart(task: TaskSummary, end: number): number | undefined {
  if (task.exit_reason === 'inactivity') return task.created_at + (task.signs?.at(-1)?.[1] ?? 0) * 1000;
  return isSilent(task) ? end - (task.quiet_seconds ?? 0) * 1000 : undefined;
}

/** A gauge of how much more silence would end the task. Each sign of life fills the gauge again. */
function WindowLeft({ task }: { task: TaskSummary }) {
  const isPaused = task.phase === 'waiting' || task.phase === 'approval';
  if (task.window_seconds === null || isPaused) return <span className="window-left" />;
  const left = 1 - windowSpent(task);
  const seconds = left * task.window_seconds;
  // A changing number draws the eye, so the gauge counts whole minutes until only three minutes are left.
  const step = seconds > 180 ? 60 : 1;
  return (
    <span className="window-left">
      <span className="window-left-track">
        <span style={{ width: `${left * 100}%` }} />
      </span>
      {formatWholeSeconds(Math.ceil(seconds / step) * step * 1000)}
      <span className="unseen"> of its window left</span>
    </span>
  );
}
