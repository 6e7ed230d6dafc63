import type { TurnEnd } from '../../core/driver.ts';
import type { Agent } from '../../core/settings.ts';
import { clipMiddle } from '../../core/text.ts';

const LOGIN =
  /\b401\b|unauthori[sz]ed|unauthenticated|authenticat(e|ion)|not logged in|(invalid|incorrect) api.key|api.key (is )?(not valid|missing)/i;
const QUOTA =
  /quota|usage limit|spend(ing)? limit|hit your .*limit|credit balance|insufficient (credit|balance|funds)/i;
const RESET_IN = /(?:try again|retry|resets?) (?:in|after) ((?:[\d.]+ ?[a-z]+[, ]*(?:and )?)+)/i;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export interface ProviderTrouble {
  message: string;
  status?: number;
  /** The program said so in a field of its own. Otherwise the message decides. */
  outOfQuota?: boolean;
  /** Epoch milliseconds. */
  resetsAt?: number;
}

/** A model provider's error as a turn's end, with the way to mend a login and the end of a quota. */
export function providerFailure(agent: Agent, trouble: ProviderTrouble, login: string): TurnEnd {
  const message = clipMiddle(trouble.message.trim(), 2000) || 'it failed and gave no reason';
  const failure = { type: 'failure', reason: 'provider_error', error: `${agent.name}: ${message}` } as const;
  if (trouble.outOfQuota || trouble.status === 402 || QUOTA.test(message)) {
    return { ...failure, quota: { resetsAt: trouble.resetsAt ?? statedReset(message) } };
  }
  const isLogin = trouble.status === 401 || LOGIN.test(message);
  return isLogin ? { ...failure, error: loginProblem(agent, message, login) } : failure;
}

export function loginProblem(agent: Agent, message: string, login: string): string {
  const remedy = agent.api_key_env ? `Check the key in ${agent.api_key_env}.` : login;
  return `${agent.name} could not log in: ${message.replace(/\.$/, '')}. ${remedy}`;
}

/** Reads `try again in 2 hours 5 minutes` and `reset after 1h2m3s`. */
function statedReset(message: string): number | undefined {
  const parts = [...(RESET_IN.exec(message)?.[1] ?? '').toLowerCase().matchAll(/([\d.]+) ?(ms|[smhd])/g)];
  const ms = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  return ms > 0 ? Math.round(Date.now() + ms) : undefined;
}
