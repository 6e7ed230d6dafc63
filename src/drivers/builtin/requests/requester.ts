import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentEvent } from '../../../core/events.ts';
import type { Agent } from '../../../core/settings.ts';
import { formatDuration, oneLine } from '../../../core/text.ts';
import type { Endpoint } from '../endpoint.ts';
import { type Model, type ModelRequest, type Reply, type Usage, WireError } from '../wire/model.ts';
import { coolDownOf } from './cool-down.ts';
import { giveUp, judge, type Setback } from './failure.ts';
import { estimatedUsage, statedUsage } from './usage.ts';

/** Resolves with a whole reply, trying again where that may help. Rejects with a `ProviderError`, or on an abort. */
export type Requester = (request: ModelRequest, onRetry?: () => void) => Promise<Reply>;

interface Options {
  emit(event: AgentEvent): void;
  agent: Agent;
  endpoint: Endpoint | undefined;
  budgeted: boolean;
}

const POLICY: Record<Setback['kind'], { retries: number; firstMs: number }> = {
  // Each try of these is paid for.
  broken: { retries: 3, firstMs: 250 },
  unavailable: { retries: 5, firstMs: 500 },
  // Long enough to outlast a limit per minute.
  throttled: { retries: 8, firstMs: 1000 },
};
const LONGEST_BACKOFF_MS = 30_000;
const MOST_TRIES = 50;
const ESTIMATED =
  'The model server counts no tokens, so they are estimated from the length of the text, for the budget.';

export function createRequester(model: Model, { emit, agent, endpoint, budgeted }: Options): Requester {
  const coolDown = coolDownOf(endpoint?.url ?? agent.model ?? '');
  const target = { model: agent.model ?? '', endpoint };
  let hasEstimated = false;

  /** Without figures a budget would never run out. */
  function usageOf(request: ModelRequest, reply: Reply): Usage {
    const usage = statedUsage(reply.usage);
    if (!budgeted || usage.input || usage.output) return usage;
    if (!hasEstimated) emit({ type: 'warning', text: ESTIMATED });
    hasEstimated = true;
    return { ...usage, ...estimatedUsage(request, reply) };
  }

  async function pause(ms: number, reason: string, signal: AbortSignal): Promise<void> {
    emit({ type: 'backoff', ms, text: `${oneLine(reason, 200)}; trying again in ${formatDuration(ms)}` });
    await sleep(ms, undefined, { signal });
  }

  async function attempt(request: ModelRequest): Promise<Reply | WireError> {
    const { signal } = request;
    const shared = coolDown.remainingMs();
    if (shared > 0) await pause(spread(shared), 'The model server asked for a pause', signal);
    signal.throwIfAborted();
    let usage: Usage = {};
    try {
      const reply = await model(request);
      usage = usageOf(request, reply);
      coolDown.served++;
      return reply;
    } catch (error) {
      if (signal.aborted || !(error instanceof WireError)) throw error;
      usage = statedUsage(error.details.usage);
      return error;
    } finally {
      emit({ type: 'usage', requests: 1, ...usage });
    }
  }

  return async (request, onRetry) => {
    const retries = { broken: 0, unavailable: 0, throttled: 0 };
    let served = coolDown.served;
    for (let tries = 1; ; tries++) {
      const result = await attempt(request);
      if (!(result instanceof WireError)) return result;
      const { kind, statedMs, description } = judge(result, target);
      // While siblings get through, being throttled is only waiting one's turn.
      if (coolDown.served > served) retries.throttled = 0;
      served = coolDown.served;
      if (retries[kind] >= POLICY[kind].retries || tries >= MOST_TRIES) throw giveUp(description, tries);
      const backoffMs = Math.min(POLICY[kind].firstMs * 2 ** retries[kind]++, LONGEST_BACKOFF_MS);
      const leastMs = statedMs ?? backoffMs / 2;
      if (kind === 'throttled') coolDown.extend(leastMs);
      request.signal.throwIfAborted();
      onRetry?.();
      await pause(spread(leastMs), description, request.signal);
    }
  };
}

/** Never less than asked, and different for each sibling, so that they do not all return at once. */
function spread(ms: number): number {
  return Math.ceil(ms + Math.random() * Math.min(ms, 500 + ms / 4));
}
