import type { Ending } from './outcome.ts';

export interface BudgetLimits {
  max_tokens?: number;
  max_cost_usd?: number;
}

export interface Spending {
  tokens: number;
  costUsd: number;
}

export function hasBudget(limits: BudgetLimits): boolean {
  return limits.max_tokens !== undefined || limits.max_cost_usd !== undefined;
}

/** If the budget is used up, the ending for every task that spends from it. */
export function overBudget(limits: BudgetLimits, spent: Spending, owner: 'task' | 'batch'): Ending | undefined {
  const { max_tokens, max_cost_usd } = limits;
  const ending = (detail: string): Ending => ({
    reason: 'budget',
    error: `the ${owner}'s budget is used up: ${detail}`,
  });
  if (max_tokens !== undefined && spent.tokens >= max_tokens) {
    return ending(`${spent.tokens} tokens against max_tokens ${max_tokens}`);
  }
  if (max_cost_usd !== undefined && spent.costUsd >= max_cost_usd) {
    return ending(`$${spent.costUsd.toFixed(4)} against max_cost_usd ${max_cost_usd}`);
  }
  return undefined;
}
