import type { DriverContext } from '../../core/driver.ts';
import { isRecord } from '../../core/json.ts';
import { at, numberAt, sumAt, textAt } from '../shared/fields.ts';
import { sumUsage, type Usage, UsageMeter } from '../shared/usage.ts';

/**
 * Counts tokens request by request, so that a budget can stop a task within a turn. Each `result` message then adds the
 * cost, and any usage that the stream did not show, such as a subagent's requests.
 */
export class ClaudeUsageTracker {
  /** Claude Code's running total for the conversation, which carries over a resume. */
  totalCost: number;
  readonly #meter: UsageMeter;
  readonly #countedIds = new Set<string>();
  #resultTotals: Usage = {};
  /**
   * The usage of the request that is streaming. It is counted when the request ends, so that a budget does not cut off
   * a response that is already paid for.
   */
  #request: Record<string, unknown> | undefined;

  constructor(context: DriverContext, resumed: boolean) {
    this.#meter = new UsageMeter(context.emit);
    this.totalCost = (resumed && numberAt(context.session, 'cost')) || 0;
  }

  requestStarted(message: unknown): void {
    this.requestEnded();
    const id = textAt(message, 'id');
    if (this.#countedIds.has(id)) return;
    this.#countedIds.add(id);
    this.#meter.model ??= textAt(message, 'model') || undefined;
    this.#request = nonNullFields(at(message, 'usage'));
  }

  requestEnded(usage?: unknown): void {
    if (this.#request) this.#meter.add({ requests: 1, ...tokensOf({ ...this.#request, ...nonNullFields(usage) }) });
    this.#request = undefined;
  }

  onResult(result: unknown): void {
    this.requestEnded();
    const total = numberAt(result, 'total_cost_usd') ?? this.totalCost;
    const byModel = at(result, 'model_usage_since_last_result');
    // After an unclean exit, Claude Code's total starts again from zero.
    const costUsd = total < this.totalCost ? total : total - this.totalCost;
    const spent = isRecord(byModel)
      ? Object.values(byModel).map(usageOfModel)
      : [{ ...tokensOf(at(result, 'usage')), costUsd }];
    this.totalCost = total;
    this.#resultTotals = sumUsage([this.#resultTotals, ...spent]);
    this.#meter.raiseTo(this.#resultTotals);
  }
}

function nonNullFields(usage: unknown): Record<string, unknown> {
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
