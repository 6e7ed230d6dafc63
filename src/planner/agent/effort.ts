import type { CallOptions } from '../../core/requests.ts';
import { firstOf } from '../layers.ts';
import type { ReadyAgent } from './choose.ts';

/** A fallback works under the first agent's settings, but keeps the `effort` of its own entry unless a call sets one. */
export function withOwnEfforts(fallbacks: ReadyAgent[], calls: CallOptions[]): ReadyAgent[] {
  return fallbacks.map(({ agent, ...rest }) => {
    const own = firstOf(rest.entries, 'effort') ?? agent.effort;
    return { ...rest, agent: { ...agent, effort: firstOf(calls, 'effort') ? undefined : own } };
  });
}
