import type { Status } from '../../core/outcome.ts';
import type { TaskSummary } from '../../core/views.ts';

export interface Branch {
  task: TaskSummary;
  /** The lines that tie it to its parent, such as `│  └─ `. */
  stem: string;
}

/** Each task under its parent. One whose parent is not among them is a root. */
export function branchesOf(tasks: TaskSummary[]): Branch[] {
  const children = new Map<string | null, TaskSummary[]>(tasks.map(({ task_id }) => [task_id, []]));
  const roots: TaskSummary[] = [];
  for (const task of tasks) (children.get(task.parent_id) ?? roots).push(task);

  const grow = (task: TaskSummary, stem: string, trunk: string): Branch[] => [
    { task, stem },
    ...(children.get(task.task_id) ?? []).flatMap((child, index, { length }) =>
      index < length - 1 ? grow(child, `${trunk}├─ `, `${trunk}│  `) : grow(child, `${trunk}└─ `, `${trunk}   `),
    ),
  ];
  return roots.flatMap((root) => grow(root, '', ''));
}

const INTEREST: Status[] = ['running', 'failed', 'timeout', 'blocked', 'interrupted', 'queued', 'completed'];

/** At most `limit` tasks, in their order: those most worth a look, each with its ancestors. */
export function mostInteresting(tasks: TaskSummary[], limit: number): TaskSummary[] {
  if (tasks.length <= limit) return tasks;
  const byId = new Map<string | null, TaskSummary>(tasks.map((task) => [task.task_id, task]));
  const chosen = new Set<TaskSummary>();
  const choose = (task: TaskSummary | undefined) => {
    if (!task || chosen.has(task) || chosen.size >= limit) return;
    choose(byId.get(task.parent_id));
    if (chosen.size < limit) chosen.add(task);
  };
  for (const status of INTEREST) tasks.filter((task) => task.status === status).forEach(choose);
  return tasks.filter((task) => chosen.has(task));
}
