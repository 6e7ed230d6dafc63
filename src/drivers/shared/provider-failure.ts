import type { TurnEnd } from '../../core/driver.ts';
import type { Agent } from '../../core/settings.ts';
import { clipMiddle } from '../../core/text.ts';

const LOGIN_FAILED =
  /\b401\b|unauthori[sz]ed|unauthenticated|authenticat(e|ion)|not logged in|(invalid|incorrect) api.key|api.key (is )?(not valid|missing)/i;

const MINUTE_MS = 60_000;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: MINUTE_MS, h: 3_600_000, d: 86_400_000 };

/** How programs and their SDKs put the status into an error's text. */
const STATUS_IN_TEXT = /\b(?:HTTP|status(?: code)?|error code|API error):? ([45]\d\d)\b/i;
/** A full disk, as glibc, macOS, Node and Rust name it. A model server with a full disk may pass this on. */
const DISK_QUOTA = /dis[kc] quota|EDQUOT|quota exceeded \(os error/i;
/** With HTTP 429, these words tell a used-up allowance from a busy server. */
const ALLOWANCE = /quota|usage.limit|spend(ing)?.limit|credit|balance|funds/i;
const DAILY = /per.?day|daily/i;
/** The errors of OpenAI, Anthropic, Google and OpenRouter, for a program that passes on no status, or only 400 or 403. */
const KNOWN_ERRORS = [
  /\b(insufficient_quota|usage_limit_reached|billing_hard_limit_reached)\b/,
  /exceeded your current quota|quota exceeded\. Check your plan/i,
  /hit your [\w ]{0,30}limit|usage limit (has been )?reached/i,
  /credit balance is too low|reached your specified [\w ]{0,20}usage limits/i,
  /exhausted your (daily quota|capacity)|quota exceeded for (quota )?metric/i,
  /insufficient (credits|balance)|rate limit (reached|exceeded).{0,200}per.?day/i,
];

const RESET_IN = /(?:try again|retry|resets?) (?:in|after) ((?:[\d.]+ ?[a-z]+[, ]*(?:and )?)+)/i;
/** Codex's words, in local time. It leaves out the date if that is today's. */
const RESET_AT = /try again at (?:([a-z]{3,9} \d\d?)(?:st|nd|rd|th)?, (\d{4}),? )?(\d\d?:\d\d [AP]M)/i;
const RESET_AT_UTC = /regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC/;
/** Gemini states a delay of seconds for its daily quota too. A wait as short as this cannot be a daily quota's reset. */
const SHORTEST_DAILY_WAIT_MS = 5 * MINUTE_MS;

/** What an agent program says about an error from its model's provider. */
export interface ProviderErrorReport {
  message: string;
  /** The provider's HTTP status. Any other number, such as a JSON-RPC code, is ignored. */
  status?: number;
  /** True if the program has a field that says so. */
  outOfQuota?: boolean;
  /** When the quota resets by the program's own fields, in epoch milliseconds. */
  resetsAt?: number;
}

/** Turns a provider's error into a failed turn. Adds the reset time to a quota error, and advice to a login error. */
export function providerFailure(agent: Agent, report: ProviderErrorReport, loginAdvice: string): TurnEnd {
  const message = clipMiddle(report.message.trim(), 2000) || 'it failed and gave no reason';
  const failure = { type: 'failure', reason: 'provider_error', error: `${agent.name}: ${message}` } as const;
  if (isOutOfQuota({ ...report, message })) {
    return { ...failure, quota: { resetsAt: report.resetsAt ?? statedReset(message, Date.now()) } };
  }
  const isLogin = report.status === 401 || LOGIN_FAILED.test(message);
  return isLogin ? { ...failure, error: loginProblem(agent, message, loginAdvice) } : failure;
}

export function loginProblem(agent: Agent, message: string, loginAdvice: string): string {
  const remedy = agent.api_key_env ? `Check the key in ${agent.api_key_env}.` : loginAdvice;
  return `${agent.name} could not log in: ${message.replace(/\.$/, '')}. ${remedy}`;
}

/**
 * A quota pauses all of the agent's tasks, so a word such as "quota" is not enough. It takes a field of the program's,
 * an HTTP status, or an error that a provider is known to send.
 */
function isOutOfQuota({ message, status = 0, outOfQuota }: ProviderErrorReport): boolean {
  if (outOfQuota) return true;
  if (DISK_QUOTA.test(message)) return false;
  const httpStatus = status >= 400 && status < 600 ? status : Number(STATUS_IN_TEXT.exec(message)?.[1] ?? 0);
  if (httpStatus === 402) return true;
  if (httpStatus === 429 && (ALLOWANCE.test(message) || DAILY.test(message))) return true;
  return httpStatus !== 401 && KNOWN_ERRORS.some((error) => error.test(message));
}

function statedReset(message: string, now: number): number | undefined {
  const delayMs = statedDelayMs(message);
  if (delayMs > (DAILY.test(message) ? SHORTEST_DAILY_WAIT_MS : 0)) return Math.round(now + delayMs);
  const time = statedTime(message, now);
  return time > now ? time : undefined;
}

/** Reads a delay such as `try again in 2 hours 5 minutes` or `reset after 1h2m3s`. */
function statedDelayMs(message: string): number {
  const parts = [...(RESET_IN.exec(message)?.[1] ?? '').toLowerCase().matchAll(/([\d.]+) ?(ms|[smhd])/g)];
  return parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}

/** Reads a time such as `try again at Dec 29th, 2026 8:45 PM`. Returns `NaN` if there is none. */
function statedTime(message: string, now: number): number {
  const utc = RESET_AT_UTC.exec(message);
  if (utc) return Date.parse(`${utc[1]}T${utc[2]}Z`);
  const [, day, year, time] = RESET_AT.exec(message) ?? [];
  if (!time) return Number.NaN;
  // Codex cuts off the seconds, so the reset may come as late as the end of that minute.
  return Date.parse(`${day ? `${day} ${year}` : new Date(now).toDateString()} ${time}`) + MINUTE_MS;
}
