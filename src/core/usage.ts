// What tasks have spent, added up: the result of `errand usage`.

import type { Tokens } from './outcome.ts';
import type { Duration } from './requests.ts';
import { plural } from './text.ts';

export const USAGE_GROUPINGS = ['agent', 'model', 'project', 'day'] as const;

export type UsageGrouping = (typeof USAGE_GROUPINGS)[number];

/** A task counts whole, at the moment when it ended. A live task counts now, with what it has spent so far. */
export interface UsageQuery {
  /** Only the tasks of this last stretch of time. Default: every stored task. */
  since?: Duration;
  /** Default: `agent`. */
  by?: UsageGrouping;
}

export interface UsageTotals {
  tasks: number;
  /** The tokens that were reported. */
  tokens: Tokens;
  /** `null` if the cost of any of the tasks is unknown. */
  cost_usd: number | null;
  /** The sum of the costs that are known, and so the least that the tasks have cost. */
  known_cost_usd: number;
  /** The tasks whose model has no known price, or whose agent has reported nothing. */
  tasks_without_cost: number;
  /** The tasks whose agent has worked and reported no tokens. */
  tasks_without_tokens: number;
}

export interface UsageGroup extends UsageTotals {
  /**
   * The agent, the model, the project's name or else its folder, or the local day as `YYYY-MM-DD`. It is `null` for a
   * model that is not known.
   */
  key: string | null;
}

export interface Usage {
  by: UsageGrouping;
  total: UsageTotals;
  /** Days come newest first. Other groups come by their known cost and then their tokens, highest first. */
  groups: UsageGroup[];
}

/** The figures from which totals are added up. */
export type UsagePart = Omit<UsageTotals, 'cost_usd'>;

export function sumUsageTotals(parts: UsagePart[]): UsageTotals {
  const sum = (figureOf: (part: UsagePart) => number) => parts.reduce((total, part) => total + figureOf(part), 0);
  // Rounding hides the noise that adding binary fractions leaves.
  const known_cost_usd = Number(sum((part) => part.known_cost_usd).toPrecision(10));
  const tasks_without_cost = sum((part) => part.tasks_without_cost);
  return {
    tasks: sum((part) => part.tasks),
    tokens: { input: sum((part) => part.tokens.input), output: sum((part) => part.tokens.output) },
    cost_usd: tasks_without_cost > 0 ? null : known_cost_usd,
    known_cost_usd,
    tasks_without_cost,
    tasks_without_tokens: sum((part) => part.tasks_without_tokens),
  };
}

/** The figures as the command line and the page show them. A sum with an unknown part never looks like a whole one. */
export function usageTexts(totals: UsageTotals): Record<'tasks' | 'input' | 'output' | 'cost', string> {
  const { tasks, tokens, known_cost_usd, tasks_without_cost, tasks_without_tokens } = totals;
  const whole = (count: number) => Math.round(count).toLocaleString('en');
  const atLeast = (unknownTasks: number, amount: number, format: (amount: number) => string) => {
    if (unknownTasks === 0) return format(amount);
    return amount > 0 ? `≥ ${format(amount)}` : 'unknown';
  };
  return {
    tasks: whole(tasks),
    input: atLeast(tasks_without_tokens, tokens.input, whole),
    output: atLeast(tasks_without_tokens, tokens.output, whole),
    cost: atLeast(tasks_without_cost, known_cost_usd, dollarsText),
  };
}

/** Sentences that say why a sum is not whole. */
export function usageGaps({ tasks_without_cost, tasks_without_tokens }: UsageTotals): string[] {
  if (tasks_without_cost === 0 && tasks_without_tokens === 0) return [];
  return [
    tasks_without_cost > 0 && `The cost of ${plural(tasks_without_cost, 'task')} is unknown.`,
    tasks_without_tokens > 0 && `${plural(tasks_without_tokens, 'task')} reported no tokens.`,
    '≥ marks a sum of only what is known.',
  ].filter((sentence) => sentence !== false);
}

function dollarsText(amount: number): string {
  const digits = amount > 0 && amount < 0.01 ? 4 : 2;
  return `$${amount.toLocaleString('en', { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}
