import { type BudgetLimits, hasBudget, overBudget, type Spending } from '../core/budget.ts';
import type { Ending } from '../core/outcome.ts';
import type { TaskSpec } from '../core/task.ts';
import { budgetOfBatch } from '../store/batches.ts';
import type { Database } from '../store/database.ts';
import { descendantsOf, type TaskRow, tasksOfBatch } from '../store/task-rows.ts';

/** One budget, and what the tasks under it have spent. */
export interface Account {
  owner: 'task' | 'batch';
  limits: BudgetLimits;
  spent: Spending;
}

/** The budgets of one runner. A task's descendants run in its runner, so no other process spends from them. */
export class Budgets {
  readonly #db: Database;
  readonly #onExhausted: (account: Account, ending: Ending) => void;
  readonly #ofBatch = new Map<string, Account | undefined>();
  readonly #ofTask = new Map<string, Account[]>();

  constructor(db: Database, onExhausted: (account: Account, ending: Ending) => void) {
    this.#db = db;
    this.#onExhausted = onExhausted;
  }

  /** Before a task starts, and after its parent has. Gives the ending if one of its budgets is used up already. */
  open(task: TaskRow, spec: TaskSpec): Ending | undefined {
    if (!this.#ofBatch.has(task.batch_id)) {
      const limits = budgetOfBatch(this.#db, task.batch_id);
      this.#ofBatch.set(
        task.batch_id,
        this.#account('batch', limits, () => tasksOfBatch(this.#db, task.batch_id)),
      );
    }
    const accounts = [
      ...this.#accountsOf(task.parent_id),
      this.#ofBatch.get(task.batch_id),
      this.#account('task', spec.settings, () => [task]),
    ].filter((account) => account !== undefined);
    this.#ofTask.set(task.id, accounts);
    return accounts.map(endingOf).find(Boolean);
  }

  spend(taskId: string, { tokens, costUsd }: Spending): void {
    for (const account of this.#accountsOf(taskId)) {
      account.spent.tokens += tokens;
      account.spent.costUsd += costUsd;
      const ending = endingOf(account);
      if (ending) this.#onExhausted(account, ending);
    }
  }

  isUnder(taskId: string, account: Account): boolean {
    return this.#accountsOf(taskId).includes(account);
  }

  close(taskId: string): void {
    this.#ofTask.delete(taskId);
  }

  /** When the runner has no tasks. */
  clear(): void {
    this.#ofBatch.clear();
  }

  #accountsOf(taskId: string | null): Account[] {
    return this.#ofTask.get(taskId ?? '') ?? [];
  }

  /** It starts from what the store has, which is not nothing after a crash. */
  #account(owner: Account['owner'], limits: BudgetLimits, owners: () => TaskRow[]): Account | undefined {
    if (!hasBudget(limits)) return undefined;
    const spent = { tokens: 0, costUsd: 0 };
    for (const task of owners().flatMap((top) => [top, ...descendantsOf(this.#db, top)])) {
      spent.tokens += (task.input_tokens ?? 0) + (task.output_tokens ?? 0);
      spent.costUsd += task.cost_usd ?? 0;
    }
    return { owner, limits, spent };
  }
}

function endingOf({ limits, spent, owner }: Account): Ending | undefined {
  return overBudget(limits, spent, owner);
}
