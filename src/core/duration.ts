import { ErrandError } from './errors.ts';
import { oneLine } from './text.ts';

const UNITS = [
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
] as const;

const PART = /(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*/gy;
const LONGEST_TEXT = 60;

export const DURATION_FORMS = 'a duration such as 500ms, 90s, 10m or 4h, or plain seconds';

/** A duration in milliseconds. An error refers to the value as `name`. */
export function parseDuration(value: string | number, name: string): number {
  const ms = millisecondsOf(value);
  if (ms !== undefined) return ms;
  throw new ErrandError('invalid_input', `${name} must be ${DURATION_FORMS}, not "${oneLine(String(value), 40)}".`);
}

/** Also reads `1h 30m` and `10 minutes`. Returns `undefined` if the value is not a duration. */
export function millisecondsOf(value: string | number): number | undefined {
  const ms = Math.round(typeof value === 'number' ? value * 1000 : sumOfParts(value.trim().toLowerCase()));
  return ms >= 0 && Number.isSafeInteger(ms) ? ms : undefined;
}

function sumOfParts(text: string): number {
  if (text === '' || text.length > LONGEST_TEXT) return Number.NaN;
  if (/^(\d+(\.\d+)?|\.\d+)$/.test(text)) return Number(text) * 1000;
  if (text.replace(PART, '') !== '') return Number.NaN;
  let sum = 0;
  for (const [, amount, unit = ''] of text.matchAll(PART)) {
    sum += Number(amount) * (UNITS.find(([spelling]) => spelling.test(unit))?.[1] ?? Number.NaN);
  }
  return sum;
}
