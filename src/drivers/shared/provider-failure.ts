import type { TurnEnd } from '../../core/driver.ts';
import type { Agent } from '../../core/settings.ts';
import { clipMiddle } from '../../core/text.ts';

const LOGIN_FAILED =
  /\b401\b|unauthori[sz]ed|unauthenticated|authenticat(e|ion)|not logged in|(invalid|incorrect) api.key|api.key (is )?(not valid|missing)/i;
const OUT_OF_QUOTA =
  /quota|usage limit|spend(ing)? limit|hit your .*limit|credit balance|insufficient (credit|balance|funds)/i;
const RESET_IN = /(?:try again|retry|resets?) (?:in|after) ((?:[\d.]+ ?[a-z]+[, ]*(?:and )?)+)/i;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** What an agent program says about an error from its model's provider. */
export interface ProviderErrorReport {
  message: string;
  status?: number;
  /** Set if the program has a field that says so. Otherwise errand looks for a quota error in the message. */
  outOfQuota?: boolean;
  /** When the quota resets, in epoch milliseconds. */
  resetsAt?: number;
}

/** Turns a provider's error into a failed turn. Adds the reset time to a quota error, and advice to a login error. */
export function providerFailure(agent: Agent, report: ProviderErrorReport, loginAdvice: string): TurnEnd {
  const message = clipMiddle(report.message.trim(), 2000) || 'it failed and gave no reason';
  const failure = { type: 'failure', reason: 'provider_error', error: `${agent.name}: ${message}` } as const;
  if (report.outOfQuota || report.status === 402 || OUT_OF_QUOTA.test(message)) {
    return { ...failure, quota: { resetsAt: report.resetsAt ?? statedReset(message) } };
  }
  const isLogin = report.status === 401 || LOGIN_FAILED.test(message);
  return isLogin ? { ...failure, error: loginProblem(agent, message, loginAdvice) } : failure;
}

export function loginProblem(agent: Agent, message: string, loginAdvice: string): string {
  const remedy = agent.api_key_env ? `Check the key in ${agent.api_key_env}.` : loginAdvice;
  return `${agent.name} could not log in: ${message.replace(/\.$/, '')}. ${remedy}`;
}

/** Finds the reset time in a message such as `try again in 2 hours 5 minutes` or `reset after 1h2m3s`. */
function statedReset(message: string): number | undefined {
  const parts = [...(RESET_IN.exec(message)?.[1] ?? '').toLowerCase().matchAll(/([\d.]+) ?(ms|[smhd])/g)];
  const ms = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  return ms > 0 ? Math.round(Date.now() + ms) : undefined;
}
