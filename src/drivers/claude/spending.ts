import type { DriverContext } from '../../core/driver.ts';
import { isRecord } from '../../core/json.ts';
import { at, numberAt, sumAt, textAt } from '../shared/fields.ts';
import { sumUsage, type Usage, UsageMeter } from '../shared/usage.ts';

/**
 * Counts tokens request by request, so that a budget can act within a turn. Each `result` then adds what the stream did
 * not show, such as a subagent's requests, and the cost.
 */
export class Spending {
  /** Claude Code's running total for the conversation, which goes on over a resume. */
  totalCost: number;
  readonly #meter: UsageMeter;
  readonly #counted = new Set<string>();
  #settled: Usage = {};
  /** The request that is streaming. It is counted at its end, so that a budget does not cut off a reply already paid for. */
  #request: Record<string, unknown> | undefined;

  constructor(context: DriverContext, resumed: boolean) {
    this.#meter = new UsageMeter(context.emit);
    this.totalCost = (resumed && numberAt(context.session, 'cost')) || 0;
  }

  requestStarted(message: unknown): void {
    this.requestEnded();
    const id = textAt(message, 'id');
    if (this.#counted.has(id)) return;
    this.#counted.add(id);
    this.#meter.model ??= textAt(message, 'model') || undefined;
    this.#request = fieldsOf(at(message, 'usage'));
  }

  requestEnded(usage?: unknown): void {
    if (this.#request) this.#meter.add({ requests: 1, ...tokensOf({ ...this.#request, ...fieldsOf(usage) }) });
    this.#request = undefined;
  }

  settle(result: unknown): void {
    this.requestEnded();
    const total = numberAt(result, 'total_cost_usd') ?? this.totalCost;
    const byModel = at(result, 'model_usage_since_last_result');
    // After an unclean exit the total starts again from nothing.
    const costUsd = total < this.totalCost ? total : total - this.totalCost;
    const spent = isRecord(byModel)
      ? Object.values(byModel).map(usageOfModel)
      : [{ ...tokensOf(at(result, 'usage')), costUsd }];
    this.totalCost = total;
    this.#settled = sumUsage([this.#settled, ...spent]);
    this.#meter.reach(this.#settled);
  }
}

function fieldsOf(usage: unknown): Record<string, unknown> {
  return Object.fromEntries(Object.entries(isRecord(usage) ? usage : {}).filter(([, value]) => value !== null));
}

function tokensOf(usage: unknown): Usage {
  return {
    input: sumAt(usage, 'input_tokens', 'cache_creation_input_tokens', 'cache_read_input_tokens'),
    cachedInput: sumAt(usage, 'cache_read_input_tokens'),
    output: sumAt(usage, 'output_tokens'),
  };
}

function usageOfModel(usage: unknown): Usage {
  return {
    input: sumAt(usage, 'inputTokens', 'cacheCreationInputTokens', 'cacheReadInputTokens'),
    cachedInput: sumAt(usage, 'cacheReadInputTokens'),
    output: sumAt(usage, 'outputTokens'),
    costUsd: numberAt(usage, 'costUSD'),
  };
}
