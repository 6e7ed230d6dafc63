import { costOf, priceOf } from '../../config/prices.ts';
import type { Spending } from '../../core/budget.ts';
import type { AgentEvent } from '../../core/events.ts';
import { addNote, type TaskRecord } from '../../core/record.ts';
import type { Agent, Settings } from '../../core/settings.ts';

type Usage = Extract<AgentEvent, { type: 'usage' }>;

/** Of a message that is still streaming. A final answer comes whole, with the end of its turn. */
const LONGEST_PARTIAL_TEXT = 200_000;

/** Keeps a task's record up to date with what its agent does. */
export class Tally {
  readonly #record: TaskRecord;
  readonly #agent: Agent;
  readonly #prices: Settings['prices'];
  /** The message that is streaming, and the last one before it. */
  #message = '';
  #finished: string;
  /** Priced from the table since the agent last stated its own cost, which then replaces it. */
  #estimatedUsd = 0;

  constructor(record: TaskRecord, agent: Agent, prices: Settings['prices']) {
    this.#record = record;
    this.#agent = agent;
    this.#prices = prices;
    this.#finished = record.text;
  }

  observe(event: AgentEvent): void {
    const record = this.#record;
    switch (event.type) {
      case 'text':
        if (this.#message === '') this.#show(event.text.trimStart().slice(0, LONGEST_PARTIAL_TEXT));
        else if (this.#message.length < LONGEST_PARTIAL_TEXT) this.#show(this.#message + event.text);
        break;
      case 'text_void':
        this.#show('');
        break;
      case 'tool_start':
        record.toolCalls = (record.toolCalls ?? 0) + 1;
        this.endMessage();
        break;
      case 'message_end':
        this.endMessage();
        break;
      case 'warning':
        addNote(record.warnings, event.text);
        break;
      case 'denied':
        addNote(record.denied, event.text);
        break;
    }
  }

  endMessage(): void {
    this.#finished = this.#record.text;
    this.#message = '';
  }

  /** Gives what the usage adds to the task's budgets. */
  count(usage: Usage): Spending {
    const record = this.#record;
    const { requests, input = 0, output = 0, cachedInput = 0 } = usage;
    const hasTokens = usage.input !== undefined || usage.output !== undefined;
    record.model = usage.model ?? record.model;
    if (requests !== undefined) record.apiCalls = (record.apiCalls ?? 0) + requests;
    if (hasTokens) {
      record.tokens = { input: (record.tokens?.input ?? 0) + input, output: (record.tokens?.output ?? 0) + output };
    }

    let costUsd: number | undefined;
    if (usage.costUsd !== undefined) {
      costUsd = usage.costUsd - this.#estimatedUsd;
      this.#estimatedUsd = 0;
    } else if (hasTokens) {
      const price = priceOf(this.#agent, this.#agent.model ?? record.model ?? undefined, this.#prices);
      costUsd = price && costOf(price, { input, cachedInput, output });
      this.#estimatedUsd += costUsd ?? 0;
    }
    if (costUsd !== undefined) record.costUsd = (record.costUsd ?? 0) + costUsd;
    return { tokens: input + output, costUsd: costUsd ?? 0 };
  }

  #show(message: string): void {
    this.#message = message;
    if (!this.#record.answered) this.#record.text = message || this.#finished;
  }
}
