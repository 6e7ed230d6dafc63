import { ArrowRight } from 'lucide-react';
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

/** Who does a task. For an ask, also from where it came. */
export function Worker({ task, parent }: { task: TaskSummary; parent?: TaskSummary }) {
  if (!task.address)
    return <span className="worker">{task.project ? `${task.project}/${task.agent}` : task.agent}</span>;
  return (
    <span className="worker ask">
      {parent?.project ?? 'ask'}
      <ArrowRight aria-label="asks" />
      {task.address}
    </span>
  );
}
