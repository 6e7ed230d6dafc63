import { CHARS_PER_TOKEN } from '../conversation.ts';
import type { ModelRequest, Reply, Usage } from '../wire/model.ts';

/** A server that does not count may send zeros. */
export function statedUsage(usage: Usage = {}): Usage {
  return usage.input || usage.output ? usage : { costUsd: usage.costUsd || undefined };
}

export function estimatedUsage({ system, messages, tools }: ModelRequest, { parts }: Reply): Usage {
  return { input: tokensIn([system, messages, tools]), output: tokensIn(parts) };
}

function tokensIn(value: unknown): number {
  const json = JSON.stringify(value, (_, inner: unknown) => (inner instanceof Map ? [...inner.values()] : inner));
  return Math.ceil(json.length / CHARS_PER_TOKEN);
}
