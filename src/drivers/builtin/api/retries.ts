import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentEvent } from '../../../core/events.ts';
import type { Agent } from '../../../core/settings.ts';
import { formatDuration, oneLine } from '../../../core/text.ts';
import { CHARS_PER_TOKEN, IMAGE_TOKENS, imagesIn } from '../conversation.ts';
import type { Endpoint } from '../providers.ts';
import { classifyFailure, giveUp, type RetryableFailure } from './failures.ts';
import { type Model, type ModelRequest, ModelRequestError, type ModelResponse, type Usage } from './model.ts';

const RETRY_POLICY: Record<RetryableFailure['kind'], { retries: number; firstMs: number }> = {
  // Few retries, because each try that breaks off is still paid for.
  broken: { retries: 3, firstMs: 250 },
  unavailable: { retries: 5, firstMs: 500 },
  // Enough retries to outlast a rate limit that is counted by the minute.
  throttled: { retries: 8, firstMs: 1000 },
};
const LONGEST_BACKOFF_MS = 30_000;
const MOST_TRIES = 50;
const ESTIMATE_WARNING =
  'The model server counts no tokens, so they are estimated from the length of the text, for the budget.';

/** A model that retries where that may help. Rejects with a `ProviderError`, or when the task is aborted. */
export type RetryingModel = (request: ModelRequest, onRetry?: () => void) => Promise<ModelResponse>;

interface Options {
  emit(event: AgentEvent): void;
  agent: Agent;
  endpoint: Endpoint | undefined;
  budgeted: boolean;
}

export function withRetries(model: Model, { emit, agent, endpoint, budgeted }: Options): RetryingModel {
  const throttle = throttleOf(endpoint?.url ?? agent.model ?? '');
  const target = { model: agent.model ?? '', endpoint };
  let hasEstimated = false;

  /** Estimates the tokens if the server counts none, because a budget would otherwise never run out. */
  function usageOf(request: ModelRequest, response: ModelResponse): Usage {
    const usage = statedUsage(response.usage);
    if (!budgeted || usage.input || usage.output) return usage;
    if (!hasEstimated) emit({ type: 'warning', text: ESTIMATE_WARNING });
    hasEstimated = true;
    return { ...usage, ...estimatedUsage(request, response) };
  }

  async function pause(ms: number, reason: string, signal: AbortSignal): Promise<void> {
    emit({ type: 'backoff', ms, text: `${oneLine(reason, 200)}; trying again in ${formatDuration(ms)}` });
    await sleep(ms, undefined, { signal });
  }

  async function tryOnce(request: ModelRequest): Promise<ModelResponse | ModelRequestError> {
    const { signal } = request;
    const sharedPauseMs = throttle.remainingMs();
    if (sharedPauseMs > 0) await pause(withJitter(sharedPauseMs), 'The model server asked for a pause', signal);
    signal.throwIfAborted();
    let usage: Usage = {};
    try {
      const response = await model(request);
      usage = usageOf(request, response);
      throttle.served++;
      return response;
    } catch (error) {
      if (signal.aborted || !(error instanceof ModelRequestError)) throw error;
      usage = statedUsage(error.details.usage);
      return error;
    } finally {
      emit({ type: 'usage', requests: 1, ...usage });
    }
  }

  return async (request, onRetry) => {
    const retries = { broken: 0, unavailable: 0, throttled: 0 };
    let served = throttle.served;
    for (let tries = 1; ; tries++) {
      const result = await tryOnce(request);
      if (!(result instanceof ModelRequestError)) return result;
      const { kind, statedMs, description } = classifyFailure(result, target);
      // If other tasks have been served meanwhile, this one is only waiting its turn, so its count of retries starts
      // again.
      if (throttle.served > served) retries.throttled = 0;
      served = throttle.served;
      if (retries[kind] >= RETRY_POLICY[kind].retries || tries >= MOST_TRIES) throw giveUp(description, tries);
      const backoffMs = Math.min(RETRY_POLICY[kind].firstMs * 2 ** retries[kind]++, LONGEST_BACKOFF_MS);
      const leastMs = statedMs ?? backoffMs / 2;
      if (kind === 'throttled') throttle.extend(leastMs);
      request.signal.throwIfAborted();
      onRetry?.();
      await pause(withJitter(leastMs), description, request.signal);
    }
  };
}

/** Lengthens a wait by a random amount, so that the waiting tasks do not all retry at the same moment. */
function withJitter(ms: number): number {
  return Math.ceil(ms + Math.random() * Math.min(ms, 500 + ms / 4));
}

/** The pause that one model server has asked for. It is shared by all the tasks of this process that use the server. */
class ServerThrottle {
  /** How many requests the server has answered. */
  served = 0;
  #until = 0;

  extend(ms: number): void {
    this.#until = Math.max(this.#until, performance.now() + ms);
  }

  remainingMs(): number {
    return this.#until - performance.now();
  }
}

const throttles = new Map<string, ServerThrottle>();

function throttleOf(server: string): ServerThrottle {
  const throttle = throttles.get(server) ?? new ServerThrottle();
  throttles.set(server, throttle);
  return throttle;
}

/** A server that does not count tokens may send zeros, which are dropped here. */
function statedUsage(usage: Usage = {}): Usage {
  return usage.input || usage.output ? usage : { costUsd: usage.costUsd || undefined };
}

function estimatedUsage({ system, messages, tools }: ModelRequest, { parts }: ModelResponse): Usage {
  const input = tokensIn([system, messages, tools]) + imagesIn(messages).length * IMAGE_TOKENS;
  return { input, output: tokensIn(parts) };
}

function tokensIn(value: unknown): number {
  const json = JSON.stringify(value, (_, inner: unknown) => (inner instanceof Map ? [...inner.values()] : inner));
  return Math.ceil(json.length / CHARS_PER_TOKEN);
}
