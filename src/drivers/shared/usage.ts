import type { AgentEvent } from '../../core/events.ts';

const FIGURES = ['requests', 'input', 'cachedInput', 'output', 'costUsd'] as const;

/** `input` includes `cachedInput`. A figure that is not known is left out. */
export type Usage = Partial<Record<(typeof FIGURES)[number], number>>;

/** Emits `usage` events without counting anything twice, although a program may give both increments and totals. */
export class UsageMeter {
  model: string | undefined;
  readonly #emit: (event: AgentEvent) => void;
  #reported: Usage;

  /** `before` is the part of the program's totals that belongs to earlier tasks in the conversation. */
  constructor(emit: (event: AgentEvent) => void, before: Usage = {}) {
    this.#emit = emit;
    this.#reported = before;
  }

  add(usage: Usage): void {
    this.raiseTo(sumUsage([this.#reported, usage]));
  }

  /** Emits the amount by which these totals exceed everything reported so far. */
  raiseTo(totals: Usage): void {
    const more: Usage = {};
    for (const figure of FIGURES) {
      const amount = (totals[figure] ?? 0) - (this.#reported[figure] ?? 0);
      if (amount > 0) more[figure] = amount;
    }
    if (Object.keys(more).length === 0) return;
    this.#reported = sumUsage([this.#reported, more]);
    this.#emit({ type: 'usage', ...more, ...(this.model && { model: this.model }) });
  }
}

export function sumUsage(parts: Usage[]): Usage {
  const sum: Usage = {};
  for (const part of parts) {
    for (const figure of FIGURES) {
      if (part[figure] !== undefined) sum[figure] = (sum[figure] ?? 0) + part[figure];
    }
  }
  return sum;
}
