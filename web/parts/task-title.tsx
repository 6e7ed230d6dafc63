import { ArrowRight, Server } from 'lucide-react';
import { Link } from 'wouter';
import type { TaskSummary } from '../../src/core/views.ts';
import { taskPath } from '../api/client.ts';

/** The link that a task's whole row stands for. */
export function TaskTitle({ task }: { task: TaskSummary }) {
  return (
    <Link className="row-link" href={taskPath(task.task_id)} title={task.goal}>
      {task.name && <code>{task.name} </code>}
      {task.goal}
    </Link>
  );
}

/** Who does a task, and on which machine if that is another. For an ask, also from where it came. */
export function Doer({ task, parent }: { task: TaskSummary; parent?: TaskSummary }) {
  const { address, project, agent, worker } = task;
  return (
    <span className="doer" data-kind={task.kind} data-remote={worker !== undefined}>
      {address && (parent?.project ?? 'ask')}
      {address && <ArrowRight aria-label="asks" />}
      {address ?? (project ? `${project}/${agent}` : agent)}
      {worker && (
        <span className="worker">
          <Server aria-label="on" />
          {worker}
        </span>
      )}
    </span>
  );
}
