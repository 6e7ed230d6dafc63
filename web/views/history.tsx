// The view that lists and searches all stored tasks.

import { Search } from 'lucide-react';
import { memo, useEffect, useMemo, useState } from 'react';
import { STATUSES } from '../../src/core/outcome.ts';
import { shortId } from '../../src/core/text.ts';
import type { TaskSummary } from '../../src/core/views.ts';
import { MCP_HOSTS } from '../../src/mcp/hosts.ts';
import { useHistory, useProjects } from '../api/queries.ts';
import { useFilters } from '../browser-state.ts';
import { displayStateOf } from '../model/display-state.ts';
import { costText, dateTimeText, runningTime, tokenText } from '../model/format.ts';
import { ownTotals } from '../model/tree.ts';
import { LongList } from '../parts/long-list.tsx';
import { Empty, Pending } from '../parts/notices.tsx';
import { AgentLabel, EvidenceLabel, LatestLabel, StateIcon, StateLabel, TaskTitle } from '../parts/task-labels.tsx';

const SEARCH_DELAY_MS = 150;
const keyOf = ({ task_id }: TaskSummary) => task_id;

export function History() {
  const [filters, setFilters] = useFilters(['search', 'status', 'project', 'agent']);
  const search = useDebounced(filters.search);
  const { search: _, ...choices } = filters;
  const { data, error, hasNextPage, isFetching, fetchNextPage } = useHistory({ ...choices, ...(search && { search }) });
  const tasks = useMemo(() => data?.pages.flatMap((page) => page.tasks), [data]);
  const projects = useProjects().data?.projects ?? [];
  const options = {
    status: STATUSES,
    project: projects.map(({ name }) => name),
    agent: ['builtin', ...MCP_HOSTS, ...projects.flatMap(({ agents }) => agents)],
  };

  return (
    <main className="board history">
      <h1 className="unseen">History</h1>
      <search className="toolbar">
        <label className="search">
          <Search />
          <input
            type="search"
            aria-label="Search"
            placeholder="Search goals, answers, errors and ids"
            maxLength={200}
            value={filters.search ?? ''}
            onChange={({ target }) => setFilters({ search: target.value })}
          />
        </label>
        {(['status', 'project', 'agent'] as const).map((name) => (
          <select
            key={name}
            aria-label={name}
            value={filters[name] ?? ''}
            onChange={({ target }) => setFilters({ [name]: target.value })}
          >
            <option value="">Any {name}</option>
            {[...new Set([...options[name], filters[name] ?? []].flat())].map((value) => (
              <option key={value}>{value}</option>
            ))}
          </select>
        ))}
      </search>
      {!tasks && <Pending what="the history" error={error} />}
      {tasks?.length === 0 && (
        <NoTasks
          clear={
            Object.keys(filters).length > 0 && (() => setFilters({ search: '', status: '', project: '', agent: '' }))
          }
        />
      )}
      {tasks && tasks.length > 0 && (
        <LongList
          key={JSON.stringify([choices, search])}
          label="Past tasks"
          items={tasks}
          keyOf={keyOf}
          rowHeight={34}
          header={<Header />}
          onNearEnd={hasNextPage && !isFetching && !error ? fetchNextPage : undefined}
        >
          {(task) => <PastTask task={task} />}
        </LongList>
      )}
    </main>
  );
}

function NoTasks({ clear }: { clear: false | (() => void) }) {
  return clear ? (
    <Empty title="No task matches">
      <p>
        The search finds words in any order, in the goal, the name, the answer and the error, or the start of an id.
      </p>
      <button type="button" onClick={clear}>
        Clear the filters
      </button>
    </Empty>
  ) : (
    <Empty title="No tasks yet">
      <p>Every task is kept here with its transcript and its outcome.</p>
    </Empty>
  );
}

function Header() {
  return (
    <div className="list-head history-row" aria-hidden>
      <span>Status</span>
      <span>Task</span>
      <span>Agent</span>
      <span className="figure">Submitted</span>
      <span className="figure">Took</span>
      <span className="figure">Tokens</span>
      <span className="figure">Cost</span>
      <span className="figure">Id</span>
    </div>
  );
}

const PastTask = memo(({ task }: { task: TaskSummary }) => {
  const state = displayStateOf(task);
  const totals = ownTotals(task);
  return (
    <div className="row history-row">
      <span className="status">
        <StateIcon state={state} />
        <StateLabel state={state} />
        <EvidenceLabel task={task} />
      </span>
      <span className="subject">
        <TaskTitle task={task} />
        <LatestLabel task={task} />
        {task.error && <span className="activity">{task.error}</span>}
      </span>
      <AgentLabel task={task} />
      <span className="figure submitted">{dateTimeText(task.created_at)}</span>
      <span className="figure wide-only">{runningTime(task, Date.now())}</span>
      <span className="figure wide-only">{tokenText(totals.tokens)}</span>
      <span className="figure wide-only">{costText(totals)}</span>
      <span className="figure wide-only id">{shortId(task.task_id)}</span>
    </div>
  );
});

/** Returns `value` once it has stopped changing for a moment, so that typing does not send a search for each key. */
function useDebounced<Value>(value: Value): Value {
  const [debounced, setDebounced] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setDebounced(value), SEARCH_DELAY_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return debounced;
}
