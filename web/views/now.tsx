// The live and recent tasks on a timeline, beside the projects.

import { useMemo } from 'react';
import { isLive } from '../../src/core/outcome.ts';
import type { TaskSummary } from '../../src/core/views.ts';
import { type TaskSnapshot, useNow } from '../api/queries.ts';
import { useFilters } from '../browser-state.ts';
import { axisOver } from '../model/axis.ts';
import { LIVE_STATES, type StateGroup, stateGroupOf } from '../model/display-state.ts';
import { capitalized, costText, tokenText } from '../model/format.ts';
import { buildTrees, filterTrees, sortByUrgency, sumTotals, type TaskNode } from '../model/tree.ts';
import { Empty, Pending } from '../parts/notices.tsx';
import { StateIcon } from '../parts/task-labels.tsx';
import { Timeline } from '../parts/timeline.tsx';
import type { NewTaskPreset } from './new-task.tsx';
import { ProjectsSidebar } from './projects-sidebar.tsx';

/** A tree of tasks stays in this view for this long after it has ended. */
const KEEP_ENDED_MS = 3_600_000;
const RANGE_MINUTES = [1, 5, 30, 240];

export const NOW_FILTERS = ['show', 'project', 'minutes'] as const;

export function Now({ onNewTask }: { onNewTask(preset: NewTaskPreset): void }) {
  const { data, error } = useNow();
  return (
    <div className="now">
      <ProjectsSidebar tasks={data?.tasks ?? []} onAsk={(address) => onNewTask({ address })} />
      <main className="board">
        <h1 className="unseen">Now</h1>
        {data ? <TaskBoard {...data} onNewTask={() => onNewTask({})} /> : <Pending what="the tasks" error={error} />}
      </main>
    </div>
  );
}

function TaskBoard({ tasks, now, onNewTask }: TaskSnapshot & { onNewTask(): void }) {
  const [{ show, project, minutes }, setFilters] = useFilters(NOW_FILTERS);
  const trees = useMemo(() => {
    const liveBatches = new Set(tasks.filter(({ status }) => isLive(status)).map(({ batch_id }) => batch_id));
    const isRecent = ({ batch_id, ended_at }: TaskSummary) =>
      liveBatches.has(batch_id) || now - (ended_at ?? now) < KEEP_ENDED_MS;
    const recent = sortByUrgency(buildTrees(tasks).filter(({ task }) => isRecent(task)));
    return project ? filterTrees(recent, (task) => task.project === project) : recent;
  }, [tasks, now, project]);
  if (trees.length === 0 && !project) return <NoTasks onNewTask={onNewTask} />;
  const shown = show ? filterTrees(trees, (task) => stateGroupOf(task) === show) : trees;

  const all = tasksIn(trees).filter((task) => !project || task.project === project);
  const live = tasksIn(shown).filter(({ status }) => isLive(status));
  const fitted = axisOver(live.length > 0 ? live : tasksIn(shown), now);
  const axis = Number(minutes) > 0 ? { ...fitted, from: now - Number(minutes) * 60_000 } : fitted;
  const totals = sumTotals(trees);

  return (
    <>
      <div className="toolbar">
        <Counts tasks={all} chosen={show} onChoose={(group) => setFilters({ show: group === show ? '' : group })} />
        {totals.tokens !== null && (
          <span className="totals">
            {tokenText(totals.tokens)} tokens{totals.cost !== null && ` · ${costText(totals)}`}
          </span>
        )}
        <select aria-label="Time shown" value={minutes ?? ''} onChange={(e) => setFilters({ minutes: e.target.value })}>
          <option value="">Fit</option>
          {RANGE_MINUTES.map((range) => (
            <option key={range} value={range}>
              {range < 60 ? `${range} min` : `${range / 60} hours`}
            </option>
          ))}
        </select>
      </div>
      {shown.length > 0 ? (
        <>
          <Timeline trees={shown} axis={axis} />
          <Legend />
        </>
      ) : (
        <Empty
          title={`Nothing ${show === 'needs approval' ? show : `is ${show ?? 'running'}`}${project ? ` in ${project}` : ''}`}
        >
          <button type="button" onClick={() => setFilters({ show: '', project: '' })}>
            Show all tasks
          </button>
        </Empty>
      )}
    </>
  );
}

function tasksIn(trees: TaskNode[]): TaskSummary[] {
  return trees.flatMap(({ task, children }) => [task, ...tasksIn(children)]);
}

function NoTasks({ onNewTask }: { onNewTask(): void }) {
  return (
    <Empty title="Nothing is running">
      <p>Tasks appear here as they start, whether from this page, a coding agent or a terminal:</p>
      <pre className="output">errand delegate "Fix the failing test"</pre>
      <button type="button" onClick={onNewTask}>
        Start a task
      </button>
    </Empty>
  );
}

function Counts({
  tasks,
  chosen,
  onChoose,
}: {
  tasks: TaskSummary[];
  chosen?: string;
  onChoose(group: StateGroup): void;
}) {
  const groups = Map.groupBy(tasks, stateGroupOf);
  // Most users never have an approval, so that count takes room only when it has something to say.
  const isShown = (group: StateGroup) => group !== 'needs approval' || groups.has(group) || group === chosen;
  return (
    <fieldset className="counts" aria-label="Show only">
      {[...LIVE_STATES, 'ended' as const].filter(isShown).map((group) => (
        <button
          key={group}
          type="button"
          data-group={groups.has(group) ? group : 'none'}
          aria-pressed={group === chosen}
          onClick={() => onChoose(group)}
        >
          <StateIcon state={group === 'ended' ? 'idle' : group} />
          <b>{groups.get(group)?.length.toLocaleString('en') ?? 0}</b> {capitalized(group)}
        </button>
      ))}
    </fieldset>
  );
}

function Legend() {
  return (
    <p className="legend" aria-hidden>
      <span data-display-state="working">
        <i className="bar-queue" /> queued
      </span>
      <span data-display-state="working">
        <i className="bar-run" /> running
      </span>
      <span data-display-state="working">
        <i className="bar-sign" /> signs of life
      </span>
      <span data-display-state="quiet">
        <i className="bar-silence" /> silent for a quarter of its window
      </span>
      <span data-display-state="stuck">
        <i className="bar-silence" /> for half of it
      </span>
    </p>
  );
}
