// Arranges a list of tasks as trees, adds up their totals, and flattens the trees into rows.

import { isLive } from '../../src/core/outcome.ts';
import type { TaskSummary } from '../../src/core/views.ts';
import { displayStateOf } from './display-state.ts';

/** Sums of the figures that are known. `tokens` and `cost` are null if no task has reported any. */
export interface Totals {
  tasks: number;
  stuck: number;
  tokens: number | null;
  cost: number | null;
  /** Whether the true cost may be higher than `cost`, because a task's price is unknown or its agent reported nothing. */
  partial: boolean;
}

export interface TaskNode {
  task: TaskSummary;
  parent: TaskSummary | undefined;
  children: TaskNode[];
  /** The totals of the task and all its descendants. */
  totals: Totals;
}

export interface TreeRow extends TaskNode {
  /** For each level of indentation, whether more rows follow at that level, so that its vertical line goes on. */
  guides: boolean[];
}

/** Puts each task under its parent, which must come earlier in `tasks`. A task whose parent is absent is a root. */
export function buildTrees(tasks: TaskSummary[]): TaskNode[] {
  const byId = new Map<string | null, TaskNode>();
  const roots: TaskNode[] = [];
  for (const task of tasks) {
    const parentNode = byId.get(task.parent_id);
    const node = { task, parent: parentNode?.task, children: [], totals: ownTotals(task) };
    byId.set(task.task_id, node);
    (parentNode?.children ?? roots).push(node);
  }
  // In reverse order, the totals of a task's children are complete before they are added to the task's own.
  for (const node of [...byId.values()].reverse()) {
    node.totals = sumTotals([node, ...node.children, ...remoteTotalsOf(node.task)]);
  }
  return roots;
}

/**
 * Puts live batches first, the newest on top, and then ended batches, the latest to end on top. The tasks of a batch
 * keep their order.
 */
export function sortByUrgency(roots: TaskNode[]): TaskNode[] {
  const batches = [...Map.groupBy(roots, ({ task }) => task.batch_id).values()].reverse();
  const endOf = (batch: TaskNode[]) =>
    batch.some(({ task }) => isLive(task.status))
      ? Number.MAX_SAFE_INTEGER
      : Math.max(...batch.map(({ task }) => task.ended_at ?? 0));
  return batches.sort((a, b) => endOf(b) - endOf(a)).flat();
}

/** Keeps the tasks that match, with their ancestors. The totals still cover the whole tree. */
export function filterTrees(nodes: TaskNode[], matches: (task: TaskSummary) => boolean): TaskNode[] {
  return nodes.flatMap((node) => {
    const children = filterTrees(node.children, matches);
    return children.length > 0 || matches(node.task) ? { ...node, children } : [];
  });
}

/** Flattens trees into rows, without the descendants of the tasks whose ids are in `folded`. */
export function rowsOf(nodes: TaskNode[], folded: ReadonlySet<string>, parentGuides?: boolean[]): TreeRow[] {
  return nodes.flatMap((node, index) => {
    const guides = parentGuides ? [...parentGuides, index < nodes.length - 1] : [];
    return [{ ...node, guides }, ...(folded.has(node.task.task_id) ? [] : rowsOf(node.children, folded, guides))];
  });
}

export function sumTotals(nodes: Pick<TaskNode, 'totals'>[]): Totals {
  const add = (a: number | null, b: number | null) => (a === null ? b : a + (b ?? 0));
  const all: Totals = { tasks: 0, stuck: 0, tokens: null, cost: null, partial: false };
  for (const { totals } of nodes) {
    all.tasks += totals.tasks;
    all.stuck += totals.stuck;
    all.tokens = add(all.tokens, totals.tokens);
    all.cost = add(all.cost, totals.cost);
    all.partial ||= totals.partial;
  }
  return all;
}

export function ownTotals(task: TaskSummary): Totals {
  const { started_at, exit_reason } = task;
  const hasRun = started_at !== null && exit_reason !== 'launch_error' && exit_reason !== 'dependency_failed';
  return { tasks: 1, stuck: displayStateOf(task) === 'stuck' ? 1 : 0, ...spendingOf(task, hasRun) };
}

/** The descendants of a remote task have no rows on this machine, but their tokens and cost count in the totals. */
function remoteTotalsOf({ remote_descendants }: TaskSummary): Pick<TaskNode, 'totals'>[] {
  return remote_descendants ? [{ totals: { tasks: 0, stuck: 0, ...spendingOf(remote_descendants, true) } }] : [];
}

function spendingOf({ tokens, cost_usd }: Pick<TaskSummary, 'tokens' | 'cost_usd'>, hasRun: boolean) {
  return {
    tokens: tokens && tokens.input + tokens.output,
    cost: cost_usd,
    partial: cost_usd === null && (hasRun || tokens !== null),
  };
}
