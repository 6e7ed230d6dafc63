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

const COUNTED_STATES = ['working', 'quiet', 'stuck'] as const;

interface Props {
  tasks: TaskSummary[];
  onAsk(address: string): void;
}

/** Every project with its agents' workstates. At phone width it folds away. */
export function ProjectsSidebar({ tasks, onAsk }: Props) {
  const { data, error } = useProjects();
  const agents = Map.groupBy(useAgents().data?.agents ?? [], ({ address }) => address.replace(/\/.*/, ''));
  // A project that only a worker serves is known by its agents' addresses.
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
  const pulses = Map.groupBy(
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
          {COUNTED_STATES.filter((pulse) => pulses.has(pulse)).map((pulse) => (
            <Fragment key={pulse}>
              <StateIcon pulse={pulse} />
              {pulses.get(pulse)?.length}
              <span className="unseen"> {pulse} </span>
            </Fragment>
          ))}
        </span>
      </h3>
      {local?.problem && (
        <p className="hint pulse" data-pulse="quiet">
          <Message text={local.problem} />
        </p>
      )}
    </>
  );
}

function AgentRow({ agent, tasks, onAsk }: Props & { agent: Workstate }) {
  const { address, description, state, task_id, message, queued } = agent;
  const task = tasks.find((each) => each.task_id === task_id);
  const pulse = task?.status === 'running' ? displayStateOf(task) : state;
  const name = address.slice(address.indexOf('/') + 1);
  const about = message ?? task?.goal ?? description;
  return (
    <div className="agent">
      <span className="node" data-anchor={address}>
        <StateIcon pulse={pulse} />
      </span>
      <div className="task-lines">
        <div>
          <span className="agent-name" title={description ?? undefined}>
            {name}
          </span>
          <StateLabel pulse={pulse} />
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

const GUTTER = 24;
const LANES = [13, 8, 3];
const BEND = 6;

/** An arrow for each live ask, from who asks to who is asked. `within` marks both with `data-anchor`. */
export function AskArrows({ tasks, within }: { tasks: TaskSummary[]; within: RefObject<HTMLElement | null> }) {
  const [path, setPath] = useState('');
  // After every render, since any change to the list may have moved the anchors.
  useEffect(() => setPath(within.current ? arrowsPath(tasks, anchorsIn(within.current)) : ''));
  return (
    <svg className="ask-arrows" width={GUTTER} aria-hidden>
      <path d={path} />
    </svg>
  );
}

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
  const lane = LANES[index % LANES.length] ?? 0;
  const turn = Math.sign(to - from) * BEND;
  const line = `M${GUTTER} ${from}H${lane + BEND}q${-BEND} 0 ${-BEND} ${turn}V${to - turn}q0 ${turn} ${BEND} ${turn}H${GUTTER}`;
  return `${line}m-3.5 -3.5l3.5 3.5l-3.5 3.5`;
}
