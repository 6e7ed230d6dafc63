import { isLive } from '../../src/core/outcome.ts';
import type { TaskSummary } from '../../src/core/views.ts';
import { displayStateOf } from './display-state.ts';

/** Of what is known. The cost is `partial` once a task has used tokens of unknown price. */
export interface Totals {
  tasks: number;
  stuck: number;
  tokens: number | null;
  cost: number | null;
  partial: boolean;
}

export interface TaskNode {
  task: TaskSummary;
  parent: TaskSummary | undefined;
  children: TaskNode[];
  /** Its own and its descendants'. */
  totals: Totals;
}

export interface TreeRow extends TaskNode {
  /** For each level above it, whether more rows of that level follow. */
  stems: boolean[];
}

/** Each task under its parent, which comes first in `tasks`. One whose parent is not among them is a root. */
export function buildTrees(tasks: TaskSummary[]): TaskNode[] {
  const byId = new Map<string | null, TaskNode>();
  const roots: TaskNode[] = [];
  for (const task of tasks) {
    const above = byId.get(task.parent_id);
    const branch = { task, parent: above?.task, children: [], totals: ownTotals(task) };
    byId.set(task.task_id, branch);
    (above?.children ?? roots).push(branch);
  }
  for (const branch of [...byId.values()].reverse()) {
    branch.totals = sumTotals([branch, ...branch.children, ...remoteTotalsOf(branch.task)]);
  }
  return roots;
}

/** Live batches first, the newest on top, then the others by their end. A batch keeps its own order. */
export function sortByUrgency(roots: TaskNode[]): TaskNode[] {
  const batches = [...Map.groupBy(roots, ({ task }) => task.batch_id).values()].reverse();
  const endOf = (batch: TaskNode[]) =>
    batch.some(({ task }) => isLive(task.status))
      ? Number.MAX_SAFE_INTEGER
      : Math.max(...batch.map(({ task }) => task.ended_at ?? 0));
  return batches.sort((a, b) => endOf(b) - endOf(a)).flat();
}

/** The tasks that match, with their ancestors. Totals still cover the whole tree. */
export function filterTrees(branches: TaskNode[], matches: (task: TaskSummary) => boolean): TaskNode[] {
  return branches.flatMap((branch) => {
    const children = filterTrees(branch.children, matches);
    return children.length > 0 || matches(branch.task) ? { ...branch, children } : [];
  });
}

export function rowsOf(branches: TaskNode[], folded: ReadonlySet<string>, trunk?: boolean[]): TreeRow[] {
  return branches.flatMap((branch, index) => {
    const stems = trunk ? [...trunk, index < branches.length - 1] : [];
    return [{ ...branch, stems }, ...(folded.has(branch.task.task_id) ? [] : rowsOf(branch.children, folded, stems))];
  });
}

export function sumTotals(branches: Pick<TaskNode, 'totals'>[]): Totals {
  const add = (a: number | null, b: number | null) => (a === null ? b : a + (b ?? 0));
  const all: Totals = { tasks: 0, stuck: 0, tokens: null, cost: null, partial: false };
  for (const { totals } of branches) {
    all.tasks += totals.tasks;
    all.stuck += totals.stuck;
    all.tokens = add(all.tokens, totals.tokens);
    all.cost = add(all.cost, totals.cost);
    all.partial ||= totals.partial;
  }
  return all;
}

export function ownTotals(task: TaskSummary): Totals {
  return { tasks: 1, stuck: displayStateOf(task) === 'stuck' ? 1 : 0, ...spendingOf(task) };
}

/** What a task started on a worker has no rows here, but its spending counts. */
function remoteTotalsOf({ remote_descendants }: TaskSummary): Pick<TaskNode, 'totals'>[] {
  return remote_descendants ? [{ totals: { tasks: 0, stuck: 0, ...spendingOf(remote_descendants) } }] : [];
}

function spendingOf({ tokens, cost_usd }: Pick<TaskSummary, 'tokens' | 'cost_usd'>) {
  return {
    tokens: tokens && tokens.input + tokens.output,
    cost: cost_usd,
    partial: tokens !== null && cost_usd === null,
  };
}

export { buildTrees as growTrees }; // FORWARD
