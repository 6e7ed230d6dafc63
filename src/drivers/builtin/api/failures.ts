import { formatDuration, oneLine } from '../../../core/text.ts';
import type { Endpoint } from '../providers.ts';
import type { ModelRequestError, RequestErrorDetails } from './model.ts';
import { type SpentQuota, spentQuota } from './quota.ts';

const LONGEST_WAIT_MS = 5 * 60_000;

// Providers word these errors differently, and most give them no code, so they are recognised by their text.
const OVERFLOW =
  /context.(length|window|size|limit)|(prompt|input) (is )?too (long|large)|input token count|maximum prompt length|too many (input )?tokens/i;
const BAD_REASONING =
  /signature\W+in\W+(redacted_)?thinking|thinking\W+blocks? .{0,60}cannot be modified|thought.signature|encrypted.content/i;
const BAD_EFFORT = /effort|think|reasoning/i;
const OVERLOADED = /overloaded|rate.limit/i;
const BAD_KEY = /API.key.(invalid|not valid)/i;
const BAD_TLS = /CERT|_SSL_|EPROTO|SIGNATURE/;

const PROXY_ADVICE =
  'The proxy wants a valid login. Put it in HTTPS_PROXY, as http://USER:PASSWORD@HOST:PORT, percent-encoded.';

const NUMBER = /^\d+(\.\d+)?$/;
const GEMINI_DELAY = /"retryDelay":\s*"([\d.]+)s"/;
const ANTHROPIC_RESET = /regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC/;

/** A failure that ends the turn, because retrying cannot help or has been given up. */
export class ProviderError extends Error {
  readonly quota: { resetsAt?: number } | undefined;
  /** True if the request was too long for the model's context window. */
  readonly overflow: boolean;
  /** True if the provider refused earlier reasoning that the request sent back to it. */
  readonly refusesReasoning: boolean;
  /** True if the provider may have refused the request for its level of effort. */
  readonly refusesEffort: boolean;

  constructor(
    message: string,
    {
      quota,
      overflow = false,
      refusesReasoning = false,
      refusesEffort = false,
    }: Partial<Pick<ProviderError, 'quota' | 'overflow' | 'refusesReasoning' | 'refusesEffort'>> = {},
  ) {
    super(message);
    this.quota = quota;
    this.overflow = overflow;
    this.refusesReasoning = refusesReasoning;
    this.refusesEffort = refusesEffort;
  }
}

/** A failure that a retry may fix. */
export interface RetryableFailure {
  /** `broken`: the response was incomplete or malformed. `unavailable`: the server is down. `throttled`: it is busy. */
  kind: 'broken' | 'unavailable' | 'throttled';
  /** The wait that the server asked for. */
  statedMs: number | undefined;
  description: string;
}

interface Target {
  model: string;
  endpoint: Endpoint | undefined;
}

/**
 * Says how a failed request should be retried. If it should not be, throws a `ProviderError` with advice for the user.
 */
export function classifyFailure({ message, details }: ModelRequestError, target: Target): RetryableFailure {
  const { status, code, body = '', headers = {} } = details;
  const server = target.endpoint ? ` at ${new URL(target.endpoint.url).host}` : '';
  const summary = oneLine(message, 500).replace(/\.$/, '');
  const description = `${target.model}${server}: ${status ? `HTTP ${status}: ` : ''}${summary}`;
  const evidence = `${message} ${body}`;
  const statedMs = statedWaitMs(headers, evidence, Date.now());

  throwIfOutOfQuota(spentQuota(status, message, body), { statedMs, description });
  if (status === 429 || status === 529) return { kind: 'throttled', statedMs, description };
  throwIfFinal(details, { description, evidence }, target);
  if (statedMs !== undefined || OVERLOADED.test(evidence)) return { kind: 'throttled', statedMs, description };
  if (status === 200) return { kind: 'broken', statedMs, description: `${description}. ${adviceFor(status, target)}` };
  if (status) return { kind: 'unavailable', statedMs, description };
  if (code) return { kind: 'unavailable', statedMs, description: `${description}. ${unreachableAdvice(target)}` };
  return { kind: 'broken', statedMs, description };
}

/** Throws if the same request would fail in the same way again. */
function throwIfFinal(
  details: RequestErrorDetails,
  { description, evidence }: { description: string; evidence: string },
  target: Target,
): void {
  const { status, code } = details;
  if (status === 400 && BAD_REASONING.test(evidence)) throw new ProviderError(description, { refusesReasoning: true });
  if (status === 413 || OVERFLOW.test(evidence)) {
    const advice = 'Give it less to read, or choose a model with a larger context window.';
    throw new ProviderError(`${description}. ${advice}`, { overflow: true });
  }
  if (code && BAD_TLS.test(code)) {
    const advice = 'Check that it speaks https. NODE_EXTRA_CA_CERTS can name a private certificate authority.';
    throw new ProviderError(`${description}. ${advice}`);
  }
  if (details.permanent || isRefusal(status)) {
    const isLogin = details.isLogin || BAD_KEY.test(evidence);
    const refusesEffort = (status === 400 || status === 422) && BAD_EFFORT.test(evidence);
    throw new ProviderError(`${description}. ${adviceFor(isLogin ? 401 : status, target)}`.trim(), { refusesEffort });
  }
}

export function giveUp(description: string, tries: number): ProviderError {
  return new ProviderError(`${description} (gave up after ${tries} tries)`);
}

function isRefusal(status = 0): boolean {
  return status >= 300 && status < 500 && status !== 408 && status !== 409;
}

function throwIfOutOfQuota(
  spent: SpentQuota | undefined,
  { statedMs = 0, description }: Omit<RetryableFailure, 'kind'>,
): void {
  const isLongWait = statedMs > LONGEST_WAIT_MS;
  if (!spent && !isLongWait) return;
  // Gemini states a wait of seconds even for a daily limit, which that wait does not reset.
  if (spent === 'daily' && !isLongWait)
    throw new ProviderError(`Out of quota for the day. ${description}`, { quota: {} });
  if (!statedMs) throw new ProviderError(`Out of quota. ${description}`, { quota: {} });
  const quota = { resetsAt: Date.now() + statedMs };
  throw new ProviderError(`Out of quota for ${formatDuration(statedMs)}. ${description}`, { quota });
}

function adviceFor(status: number | undefined, { endpoint }: Target): string {
  if (!endpoint) return '';
  if (status === 407) return PROXY_ADVICE;
  const { provider, modelId, url, key, keyVariable, cloud } = endpoint;
  if (status === 401 || status === 403) {
    if (key) return `Check the key in ${keyVariable}, and that it may use this model.`;
    if (cloud) return `Check that the login may use this model. To log in, ${cloud.loginAdvice}.`;
    return `No key was sent. ${keyVariable ? `Set ${keyVariable}, or name` : 'Name'} its variable in api_key_env.`;
  }
  if (status === 404 && provider === 'ollama') return `Get the model with: ollama pull ${modelId}`;
  if (status === 404 && cloud) return `Check the model's name, and that it is available at ${url}.`;
  if (status === 404 || (status && status < 400)) return `Check the model's name, and that base_url is right (${url}).`;
  return '';
}

function unreachableAdvice({ endpoint }: Target): string {
  return endpoint?.provider === 'ollama' ? 'Start it with: ollama serve' : 'Check that the server is up and reachable';
}

/** Finds the wait that a server asks for, in its headers or else in the body of its error. */
export function statedWaitMs(headers: Record<string, unknown>, body: string, now: number): number | undefined {
  const exact = String(headers['retry-after-ms'] ?? '').trim();
  if (NUMBER.test(exact)) return Number(exact);
  const stated = String(headers['retry-after'] ?? GEMINI_DELAY.exec(body)?.[1] ?? '').trim();
  if (NUMBER.test(stated)) return Number(stated) * 1000;
  const reset = ANTHROPIC_RESET.exec(body);
  if (reset) return until(`${reset[1]}T${reset[2]}Z`, now);
  // A date is compared with the server's own clock, so that a wrong clock on this machine does no harm.
  return /[a-z]{3}/i.test(stated) ? until(stated, Date.parse(String(headers.date)) || now) : undefined;
}

function until(date: string, now: number): number | undefined {
  const ms = Date.parse(date) - now;
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}
