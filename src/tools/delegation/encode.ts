import type { Json } from '../../core/json.ts';

/**
 * A reply as one line of JSON. Beyond what JSON demands, it escapes what an agent's text could use to end the line, to
 * drive a terminal, or to close the tag in which a host wraps a tool's result.
 */
export function encode(value: Json): string {
  return JSON.stringify(value)
    .replaceAll('</', '<\\/')
    .replace(/[\u007f-\u009f\u2028\u2029]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** The encoded size. It may stop at any size past `most`, since a batch's answers can come to gigabytes. */
export function bytesOf(value: Json, most = Number.MAX_SAFE_INTEGER): number {
  const least = leastBytesOf(value, most);
  return least > most ? least : Buffer.byteLength(encode(value));
}

export function asText(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** The longest start of a text that adds at most `bytes` to a reply. It never ends inside a character. */
export function startOf(text: string, bytes: number): string {
  const slice = (length: number) => text.slice(0, splitsPair(text, length) ? length - 1 : length);
  return longest(slice, Math.min(text.length, bytes), bytes);
}

export function endOf(text: string, bytes: number): string {
  const slice = (length: number) => text.slice(text.length - length + (splitsPair(text, text.length - length) ? 1 : 0));
  return longest(slice, Math.min(text.length, bytes), bytes);
}

function leastBytesOf(value: Json | undefined, most: number): number {
  if (typeof value === 'string') return value.length;
  if (typeof value !== 'object' || value === null) return 0;
  let sum = 0;
  for (const inner of Object.values(value)) {
    sum += leastBytesOf(inner, most - sum);
    if (sum > most) break;
  }
  return sum;
}

function longest(slice: (length: number) => string, most: number, bytes: number): string {
  let [low, high] = [0, most];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (bytesOf(slice(middle)) - bytesOf('') <= bytes) low = middle;
    else high = middle - 1;
  }
  return slice(low);
}

function splitsPair(text: string, index: number): boolean {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff;
}
