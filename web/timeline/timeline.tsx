import { ChevronDown, ChevronRight } from 'lucide-react';
import { memo, useCallback, useMemo, useState } from 'react';
import { plural } from '../../src/core/text.ts';
import { type Axis, ticksOf } from '../model/axis.ts';
import { pulseOf } from '../model/pulse.ts';
import { type Branch, type Row, rowsOf } from '../model/tree.ts';
import { activityOf, costText, tokenText } from '../model/words.ts';
import { LongList } from '../parts/long-list.tsx';
import { PulseIcon, PulseWord } from '../parts/pulse.tsx';
import { Doer, TaskTitle } from '../parts/task-title.tsx';
import { Bar, Fuse } from './bar.tsx';

const keyOf = ({ task }: Row) => task.task_id;

/** Trees of tasks, each task with its bar on one axis. */
export function Timeline({ trees, axis }: { trees: Branch[]; axis: Axis }) {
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
      <span className="fuse">{axis.endsNow && 'Window left'}</span>
      <span className="figure">Tokens</span>
      <span className="figure">Cost</span>
    </div>
  );
}

interface RowProps {
  row: Row;
  axis: Axis;
  isFolded: boolean;
  toggle(id: string): void;
}

const TaskRow = memo(({ row, axis, isFolded, toggle }: RowProps) => {
  const { task, parent, children, stems, totals } = row;
  const pulse = pulseOf(task);
  const activity = activityOf(task);
  const stuckBelow = totals.stuck - (pulse === 'stuck' ? 1 : 0);
  const figure = totals.tasks > 1 ? 'figure total' : 'figure';
  return (
    <div className="row timeline-row" data-pulse={pulse}>
      <div className="task-cell">
        {stems.map((continues, level) => (
          <span key={level} className="stem" data-continues={continues} data-joins={joinOf(row, level)} />
        ))}
        <span className="node" data-branches={children.length > 0 && !isFolded}>
          <PulseIcon pulse={pulse} />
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
                {isFolded && stuckBelow > 0 && <PulseIcon pulse="stuck" />}
              </button>
            )}
          </div>
          <div className="second-line">
            <PulseWord pulse={pulse} />
            <span className="activity">{activity}</span>
            <Doer task={task} parent={parent} />
          </div>
        </div>
      </div>
      <Bar task={task} axis={axis} />
      <Fuse task={task} />
      <span className={figure}>
        {tokenText(totals.tokens)}
        <span className="unseen"> tokens</span>
      </span>
      <span className={figure}>{costText(totals)}</span>
    </div>
  );
});

function joinOf({ task, stems }: Row, level: number) {
  return level === stems.length - 1 ? task.kind : undefined;
}
