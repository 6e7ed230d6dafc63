import { ChevronRight, MessageSquarePlus, Server } from 'lucide-react';
import { Fragment, useRef, useState } from 'react';
import { Link } from 'wouter';
import type { TaskSummary, Workstate } from '../../src/core/views.ts';
import { taskPath } from '../api/client.ts';
import { type Project, useAgents, useProjects } from '../api/queries.ts';
import { pulseOf } from '../model/pulse.ts';
import { Message, Problem } from '../parts/notices.tsx';
import { PulseIcon, PulseWord } from '../parts/pulse.tsx';
import { useFilters } from '../shell/filters.ts';
import { AskArrows } from './ask-arrows.tsx';

const TALLIED = ['working', 'quiet', 'stuck'] as const;

interface Props {
  tasks: TaskSummary[];
  onAsk(address: string): void;
}

/** Every project with its agents' workstates. At phone width it folds away. */
export function Projects({ tasks, onAsk }: Props) {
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
              <Agent key={agent.address} agent={agent} tasks={tasks} onAsk={onAsk} />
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
    pulseOf,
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
          {TALLIED.filter((pulse) => pulses.has(pulse)).map((pulse) => (
            <Fragment key={pulse}>
              <PulseIcon pulse={pulse} />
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

function Agent({ agent, tasks, onAsk }: Props & { agent: Workstate }) {
  const { address, description, state, task_id, message, queued } = agent;
  const task = tasks.find((each) => each.task_id === task_id);
  const pulse = task?.status === 'running' ? pulseOf(task) : state;
  const name = address.slice(address.indexOf('/') + 1);
  const about = message ?? task?.goal ?? description;
  return (
    <div className="agent">
      <span className="node" data-anchor={address}>
        <PulseIcon pulse={pulse} />
      </span>
      <div className="task-lines">
        <div>
          <span className="agent-name" title={description ?? undefined}>
            {name}
          </span>
          <PulseWord pulse={pulse} />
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
