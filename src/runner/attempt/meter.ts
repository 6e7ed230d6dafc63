import { costOf, priceOf } from '../../config/prices.ts';
import type { Spending } from '../../core/budget.ts';
import type { AgentEvent } from '../../core/events.ts';
import type { TaskRecord } from '../../core/record.ts';
import type { Agent, Price, Settings } from '../../core/settings.ts';

type Usage = Extract<AgentEvent, { type: 'usage' }>;

/** Counts a task's requests, tokens and cost. The cost is the agent's own figure, and until it gives one, an estimate. */
export class Meter {
  readonly #record: TaskRecord;
  readonly #lookUpPrice: () => Promise<Price | undefined>;
  readonly #spend: (spending: Spending) => void;
  #price: Price | undefined;
  /** Since the agent last stated its cost. */
  #unstated = { input: 0, cachedInput: 0, output: 0 };
  #estimatedUsd = 0;
  /** Resolves once the price, if there is one, is known and counted. */
  settled: Promise<void> | undefined;

  constructor(record: TaskRecord, agent: Agent, prices: Settings['prices'], spend: (spending: Spending) => void) {
    this.#record = record;
    this.#lookUpPrice = () => priceOf(agent, record.model ?? undefined, prices).catch(() => undefined);
    this.#spend = spend;
  }

  count(usage: Usage): void {
    const record = this.#record;
    const { requests, costUsd, input = 0, output = 0, cachedInput = 0 } = usage;
    record.model = usage.model ?? record.model;
    if (requests !== undefined) record.apiCalls = (record.apiCalls ?? 0) + requests;
    if (usage.input !== undefined || usage.output !== undefined) {
      record.tokens = { input: (record.tokens?.input ?? 0) + input, output: (record.tokens?.output ?? 0) + output };
      this.#unstated.input += input;
      this.#unstated.cachedInput += cachedInput;
      this.#unstated.output += output;
      this.#spend({ tokens: input + output, costUsd: 0 });
      if (costUsd === undefined) this.#estimate();
    }
    if (costUsd === undefined) return;
    this.#replaceEstimate(costUsd);
    this.#unstated = { input: 0, cachedInput: 0, output: 0 };
    this.#estimatedUsd = 0;
  }

  #estimate(): void {
    if (this.#price) this.#replaceEstimate(costOf(this.#price, this.#unstated));
    this.settled ??= this.#lookUpPrice().then((price) => {
      this.#price = price;
      this.#estimate();
    });
  }

  #replaceEstimate(costUsd: number): void {
    const added = costUsd - this.#estimatedUsd;
    this.#estimatedUsd = costUsd;
    this.#record.costUsd = (this.#record.costUsd ?? 0) + added;
    this.#spend({ tokens: 0, costUsd: added });
  }
}
