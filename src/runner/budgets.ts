import { type BudgetLimits, hasBudget, overBudget, type Spending } from '../core/budget.ts';
import type { Ending } from '../core/outcome.ts';
import type { TaskSpec } from '../core/task.ts';
import { knownCost } from '../core/tries.ts';
import { budgetOfBatch } from '../store/batches.ts';
import type { Database } from '../store/database.ts';
import { descendantsOf, recordOf, type TaskRow, tasksOfBatch } from '../store/tasks.ts';

/** One budget, and what the tasks under it have spent. */
export interface Budget {
  owner: 'task' | 'batch';
  limits: BudgetLimits;
  spent: Spending;
}

/**
 * Counts what one runner's tasks spend against their budgets. The counts can be kept in memory, because a task's
 * descendants run in its runner, and so no other process spends from its budgets.
 */
export class BudgetTracker {
  readonly #db: Database;
  readonly #onExhausted: (budget: Budget, ending: Ending) => void;
  readonly #ofBatch = new Map<string, Budget | undefined>();
  readonly #ofTask = new Map<string, Budget[]>();

  constructor(db: Database, onExhausted: (budget: Budget, ending: Ending) => void) {
    this.#db = db;
    this.#onExhausted = onExhausted;
  }

  /** Call this as a task starts. Gives the task's ending if one of its budgets is used up already. */
  open(task: TaskRow, spec: TaskSpec): Ending | undefined {
    if (!this.#ofBatch.has(task.batch_id)) {
      const limits = budgetOfBatch(this.#db, task.batch_id);
      this.#ofBatch.set(
        task.batch_id,
        this.#loadBudget('batch', limits, () => tasksOfBatch(this.#db, task.batch_id)),
      );
    }
    const budgets = [
      ...this.#budgetsOf(task.parent_id),
      this.#ofBatch.get(task.batch_id),
      this.#loadBudget('task', spec.settings, () => [task]),
    ].filter((budget) => budget !== undefined);
    this.#ofTask.set(task.id, budgets);
    return budgets.map(endingOf).find(Boolean);
  }

  spend(taskId: string, { tokens, costUsd }: Spending): void {
    for (const budget of this.#budgetsOf(taskId)) {
      budget.spent.tokens += tokens;
      budget.spent.costUsd += costUsd;
      const ending = endingOf(budget);
      if (ending) this.#onExhausted(budget, ending);
    }
  }

  isUnder(taskId: string, budget: Budget): boolean {
    return this.#budgetsOf(taskId).includes(budget);
  }

  close(taskId: string): void {
    this.#ofTask.delete(taskId);
  }

  /** Call this when the runner has no tasks left. */
  clear(): void {
    this.#ofBatch.clear();
  }

  #budgetsOf(taskId: string | null): Budget[] {
    return this.#ofTask.get(taskId ?? '') ?? [];
  }

  /** The count starts from what the store has, because tasks may have spent some before a crash. */
  #loadBudget(owner: Budget['owner'], limits: BudgetLimits, owners: () => TaskRow[]): Budget | undefined {
    if (!hasBudget(limits)) return undefined;
    const spent = { tokens: 0, costUsd: 0 };
    for (const task of owners().flatMap((top) => [top, ...descendantsOf(this.#db, top)])) {
      spent.tokens += (task.input_tokens ?? 0) + (task.output_tokens ?? 0);
      const isUnpriced = task.cost_usd === null && task.input_tokens !== null;
      spent.costUsd += (isUnpriced ? knownCost(recordOf(this.#db, task)) : task.cost_usd) ?? 0;
    }
    return { owner, limits, spent };
  }
}

function endingOf({ limits, spent, owner }: Budget): Ending | undefined {
  return overBudget(limits, spent, owner);
}
