import { ChevronRight, MessageSquarePlus, Server } from 'lucide-react';
import { Fragment, type RefObject, useEffect, useRef, useState } from 'react';
import { Link } from 'wouter';
import { isLive } from '../../src/core/outcome.ts';
import type { TaskSummary, Workstate } from '../../src/core/views.ts';
import { taskPath } from '../api/client.ts';
import { type Project, useAgents, useProjects } from '../api/queries.ts';
import { useFilters } from '../browser-state.ts';
import { displayStateOf } from '../model/display-state.ts';
import { Message, Problem } from '../parts/notices.tsx';
import { StateIcon, StateLabel } from '../parts/task-labels.tsx';

const COUNTED_STATES = ['needs approval', 'working', 'quiet', 'stuck'] as const;

interface Props {
  tasks: TaskSummary[];
  onAsk(address: string): void;
}

/** Lists every project with the workstates of its agents. On a narrow screen the list is folded away. */
export function ProjectsSidebar({ tasks, onAsk }: Props) {
  const { data, error } = useProjects();
  const agents = Map.groupBy(useAgents().data?.agents ?? [], ({ address }) => address.replace(/\/.*/, ''));
  // A project that only a worker serves is not registered on this machine, so its name comes from its agents'
  // addresses.
  const names = data && [...new Set([...data.projects.map(({ name }) => name), ...agents.keys()])];
  const [isOpen, setOpen] = useState(false);
  const list = useRef<HTMLDivElement>(null);
  return (
    <aside className="projects" aria-label="Projects" data-open={isOpen}>
      <h2>Projects</h2>
      <button type="button" className="bare projects-toggle" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <ChevronRight /> Projects <span>{names?.length}</span>
      </button>
      <div className="project-list" ref={list}>
        {!data && <Problem error={error} />}
        {names?.length === 0 && (
          <p className="hint">
            None yet. Run <code>errand project add</code> in a folder, and its agents can be asked from any other.
          </p>
        )}
        {names?.map((name) => (
          <section key={name}>
            <ProjectHead name={name} local={data?.projects.find((project) => project.name === name)} tasks={tasks} />
            {agents.get(name)?.map((agent) => (
              <AgentRow key={agent.address} agent={agent} tasks={tasks} onAsk={onAsk} />
            ))}
          </section>
        ))}
        <AskArrows tasks={tasks} within={list} />
      </div>
    </aside>
  );
}

function ProjectHead({ name, local, tasks }: { name: string; local: Project | undefined; tasks: TaskSummary[] }) {
  const tasksByState = Map.groupBy(
    tasks.filter((task) => task.project === name),
    displayStateOf,
  );
  const [{ project }, setFilters] = useFilters(['project']);
  return (
    <>
      <h3 data-anchor={name}>
        <button
          type="button"
          className="bare"
          title={`Show only the tasks in ${local?.folder ?? name}`}
          aria-pressed={project === name}
          onClick={() => setFilters({ project: project === name ? '' : name })}
        >
          {name}
          {!local && <Server aria-label="on another machine" />}
        </button>
        <span className="tally">
          {COUNTED_STATES.filter((state) => tasksByState.has(state)).map((state) => (
            <Fragment key={state}>
              <StateIcon state={state} />
              {tasksByState.get(state)?.length}
              <span className="unseen"> {state} </span>
            </Fragment>
          ))}
        </span>
      </h3>
      {local?.problem && (
        <p className="hint display-state" data-display-state="quiet">
          <Message text={local.problem} />
        </p>
      )}
    </>
  );
}

function AgentRow({ agent, tasks, onAsk }: Props & { agent: Workstate }) {
  const { address, description, task_id, message, queued } = agent;
  const task = tasks.find((each) => each.task_id === task_id);
  const state = task?.status === 'running' ? displayStateOf(task) : agent.state;
  const name = address.slice(address.indexOf('/') + 1);
  const about = message ?? task?.goal ?? description;
  return (
    <div className="agent">
      <span className="node" data-anchor={address}>
        <StateIcon state={state} />
      </span>
      <div className="task-lines">
        <div>
          <span className="agent-name" title={description ?? undefined}>
            {name}
          </span>
          <StateLabel state={state} />
          {queued > 0 && <span className="hint">{queued} queued</span>}
        </div>
        <div className="second-line" title={about ?? undefined}>
          {task_id ? <Link href={taskPath(task_id)}>{about ?? 'Its task'}</Link> : <span>{about}</span>}
        </div>
      </div>
      <button type="button" className="bare" aria-label={`Ask ${address}`} title="Ask" onClick={() => onAsk(address)}>
        <MessageSquarePlus />
      </button>
    </div>
  );
}

// The shape of the arrows, in pixels. Arrows take turns among the lanes, so that their vertical lines do not overlap.
const ARROW_WIDTH = 24;
const ARROW_LANES = [13, 8, 3];
const RADIUS = 6;

/**
 * Draws an arrow for each live ask, from the agent or project that asks to the agent that is asked. The elements in
 * `within` that stand for agents and projects are marked with `data-anchor`.
 */
function AskArrows({ tasks, within }: { tasks: TaskSummary[]; within: RefObject<HTMLElement | null> }) {
  const [path, setPath] = useState('');
  // This runs after every render, because any change to the list may have moved the anchors.
  useEffect(() => setPath(within.current ? arrowsPath(tasks, anchorsIn(within.current)) : ''));
  return (
    <svg className="ask-arrows" width={ARROW_WIDTH} aria-hidden>
      <path d={path} />
    </svg>
  );
}

/** Measures the vertical middle of each anchor, from the top of the list. */
function anchorsIn(list: HTMLElement): Map<string | null | undefined, number> {
  const origin = list.getBoundingClientRect().top;
  return new Map(
    [...list.querySelectorAll<HTMLElement>('[data-anchor]')].map((anchor) => {
      const { top, height } = anchor.getBoundingClientRect();
      return [anchor.dataset.anchor, Math.round(top - origin + height / 2)];
    }),
  );
}

function arrowsPath(tasks: TaskSummary[], anchors: ReturnType<typeof anchorsIn>): string {
  const byId = new Map<string | null, TaskSummary>(tasks.map((task) => [task.task_id, task]));
  const drawn = new Map<string, string>();
  for (const { address, status, parent_id } of tasks) {
    const asker = address && isLive(status) ? byId.get(parent_id) : undefined;
    const from = asker && (anchors.get(asker.address) ?? anchors.get(asker.project));
    const to = anchors.get(address);
    if (from && to && !drawn.has(`${from} ${to}`)) drawn.set(`${from} ${to}`, arrowPath(from, to, drawn.size));
  }
  return [...drawn.values()].join('');
}

function arrowPath(from: number, to: number, index: number): string {
  const lane = ARROW_LANES[index % ARROW_LANES.length] ?? 0;
  const turn = Math.sign(to - from) * RADIUS;
  const leave = `M${ARROW_WIDTH} ${from}H${lane + RADIUS}q${-RADIUS} 0 ${-RADIUS} ${turn}`;
  const arrive = `V${to - turn}q0 ${turn} ${RADIUS} ${turn}H${ARROW_WIDTH}`;
  const head = 'm-3.5 -3.5l3.5 3.5l-3.5 3.5';
  return leave + arrive + head;
}
