const NUMBER = /^\d+(\.\d+)?$/;
const GEMINI_DELAY = /"retryDelay":\s*"([\d.]+)s"/;
const ANTHROPIC_RESET = /regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC/;

/** The wait that a server asks for, in its headers or else in its error's body. */
export function statedWaitMs(headers: Record<string, unknown>, body: string, now: number): number | undefined {
  const exact = String(headers['retry-after-ms'] ?? '').trim();
  if (NUMBER.test(exact)) return Number(exact);
  const stated = String(headers['retry-after'] ?? GEMINI_DELAY.exec(body)?.[1] ?? '').trim();
  if (NUMBER.test(stated)) return Number(stated) * 1000;
  const reset = ANTHROPIC_RESET.exec(body);
  if (reset) return until(`${reset[1]}T${reset[2]}Z`, now);
  // The server's own clock measures its dates, so that a wrong one here does no harm.
  return /[a-z]{3}/i.test(stated) ? until(stated, Date.parse(String(headers.date)) || now) : undefined;
}

function until(date: string, now: number): number | undefined {
  const ms = Date.parse(date) - now;
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}
