import type { Json, JsonObject } from '../../core/json.ts';

// Fits a tool's result into a number of bytes: first how it is measured, then shortening, then paging.

/**
 * A reply as one line of JSON. Beyond what JSON demands, it escapes what an agent's text could use to end the line, to
 * drive a terminal, or to close the tag in which a host wraps a tool's result.
 */
export function encode(value: Json): string {
  return JSON.stringify(value)
    .replaceAll('</', '<\\/')
    .replace(/[\u007f-\u009f\u2028\u2029]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** The encoded size of a value. Counting stops once it passes `most`, since a batch's answers can come to gigabytes. */
export function bytesOf(value: Json, most = Number.MAX_SAFE_INTEGER): number {
  const least = leastBytesOf(value, most);
  return least > most ? least : Buffer.byteLength(encode(value));
}

function asText(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** The longest start of a text that adds at most `bytes` to a reply. It never ends inside a character. */
export function startOf(text: string, bytes: number): string {
  const slice = (length: number) => text.slice(0, splitsPair(text, length) ? length - 1 : length);
  return longest(slice, Math.min(text.length, bytes), bytes);
}

/** The same for the end of a text. */
function endOf(text: string, bytes: number): string {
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

/** Finds the longest slice that fits in `bytes`, by binary search. */
function longest(slice: (length: number) => string, most: number, bytes: number): string {
  let low = 0;
  let high = most;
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

/** Fields that errand alone writes and that are always small. They are never cut. */
const IDENTITY = new Set(['task_index', 'task_id', 'status', 'exit_reason', 'evidence', 'latest', 'state']);

/** Tool calls are of use only when whole, so they are never cut, and their room comes on top of an entry's share. */
const CALLS = ['next', 'next_call', 'after_that'];

/** With less room than this an entry says too little, so fewer are shown instead. */
const LEAST_ENTRY_BYTES = 280;
/** The room needed for a mark such as `[… 120 characters cut …]`. */
const MARK_BYTES = 48;

/**
 * Makes a list of entries fit in `bytes`. Each entry gets an equal share, and what a small entry does not need goes to
 * the others. A shortened entry has `cut: true`. If there are too many, those of the lowest `rank` are shown, in order.
 */
export function shortenEntries(
  entries: JsonObject[],
  bytes: number,
  rank: (entry: JsonObject) => number,
): JsonObject[] {
  let room = bytes;
  let sharedBytes = bytes;
  const chosen = new Map<JsonObject, number>();
  for (const entry of entries.toSorted((a, b) => rank(a) - rank(b))) {
    const [calls, rest] = splitOffCalls(entry);
    const callBytes = bytesOf(calls) - bytesOf({}) + 1;
    const size = bytesOf(rest, bytes) + 1;
    room -= callBytes + Math.min(size, LEAST_ENTRY_BYTES);
    if (room < 0) break;
    sharedBytes -= callBytes;
    chosen.set(entry, size);
  }
  const shown = chosen.size === entries.length ? entries : [...chosen.keys()];
  const share = fairShare([...chosen.values()], sharedBytes);
  return shown.map(splitOffCalls).map(([calls, rest]) => ({ ...shortenEntry(rest, share - 1), ...calls }));
}

function splitOffCalls(entry: JsonObject): [calls: JsonObject, rest: JsonObject] {
  const fieldsThat = (areCalls: boolean) =>
    Object.fromEntries(Object.entries(entry).filter(([key]) => CALLS.includes(key) === areCalls));
  return [fieldsThat(true), fieldsThat(false)];
}

/** The largest cap under which the sizes add up to no more than `total`. */
function fairShare(sizes: number[], total: number): number {
  let rest = total;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(rest / (sizes.length - index));
    if (size > share) return share;
    rest -= size;
  }
  return total;
}

function shortenEntry(entry: JsonObject, bytes: number): JsonObject {
  if (bytesOf(entry, bytes) <= bytes) return entry;
  const identity = Object.fromEntries(Object.entries(entry).filter(([key]) => IDENTITY.has(key)));
  const marked = { ...identity, cut: true };
  return { ...marked, ...shortenFields(entry, bytes - bytesOf(marked)) };
}

/** The first fields matter most, so the last are dropped until each field's share holds clearly more than a mark. */
function shortenFields(entry: JsonObject, bytes: number): JsonObject {
  const fields = Object.entries(entry).flatMap(([key, value]) =>
    IDENTITY.has(key) || value === undefined ? [] : [{ key, value, size: bytesOf({ [key]: value }, bytes) }],
  );
  const shareOfEach = () =>
    fairShare(
      fields.map(({ size }) => size),
      bytes,
    );
  while (fields.length > 1 && shareOfEach() < 2.5 * MARK_BYTES) fields.pop();
  const share = shareOfEach();
  return Object.fromEntries(
    fields.map(({ key, value, size }) => [key, size <= share ? value : shortenValue(value, share - key.length - 5)]),
  );
}

function shortenValue(value: Json, bytes: number): Json | undefined {
  const room = bytes - MARK_BYTES;
  if (room <= 0) return undefined;
  if (Array.isArray(value)) return shortenList(value, room);
  // Part of an object would pass for a whole one, so it is shown as text.
  return shortenText(asText(value), room);
}

/** Keeps the end too, where a report has its conclusion or its question. */
function shortenText(text: string, bytes: number): string {
  const start = startOf(text, Math.ceil(bytes * 0.7));
  const end = endOf(text.slice(start.length), Math.floor(bytes * 0.3));
  return `${start} [… ${text.length - start.length - end.length} characters cut …] ${end}`;
}

function shortenList(items: Json[], bytes: number): Json[] {
  let room = bytes;
  const firstTooMany = items.findIndex((item) => {
    room -= bytesOf(item, bytes) + 1;
    return room < 0;
  });
  return [...items.slice(0, firstTooMany), `[… ${items.length - firstTooMany} more cut …]`];
}

/** Each entry has its own range of offsets, so an offset stays right while other entries change. */
const OFFSETS_PER_ENTRY = 1e9;

/** A field up to this size is repeated on every page of its entry. A larger one is text that runs across pages. */
const SMALL_FIELD_BYTES = 400;

export interface Page {
  entries: JsonObject[];
  /** Where the next page starts, if there is one. */
  nextOffset?: number;
}

/** The entries from `offset` on that fit in `bytes`. An entry that is larger than a page comes in parts. */
export function pageOf(all: JsonObject[], offset: number, bytes: number): Page {
  const first = Math.floor(offset / OFFSETS_PER_ENTRY);
  const entries: JsonObject[] = [];
  let room = bytes;
  for (const [step, entry] of all.slice(first).entries()) {
    const start = (first + step) * OFFSETS_PER_ENTRY;
    const skip = Math.max(0, offset - start);
    const size = bytesOf(entry, bytes) + 1;
    if (skip === 0 && size <= room) {
      entries.push(entry);
      room -= size;
      continue;
    }
    if (step > 0) return { entries, nextOffset: start };
    const { part, end } = partOf(entry, skip, room - 1);
    entries.push(part);
    if (end !== undefined) return { entries, nextOffset: start + end };
    room -= bytesOf(part) + 1;
  }
  return { entries };
}

/** `skip` and `end` count characters through the entry's large fields, one after another. */
function partOf(entry: JsonObject, skip: number, bytes: number): { part: JsonObject; end?: number } {
  const part: JsonObject = {};
  const large: [string, string][] = [];
  for (const [key, value] of Object.entries(entry)) {
    if (value === undefined || bytesOf(value, SMALL_FIELD_BYTES) <= SMALL_FIELD_BYTES) part[key] = value;
    else large.push([key, asText(value)]);
  }
  let position = 0;
  for (const [key, text] of large) {
    const from = Math.max(0, skip - position);
    if (from < text.length) {
      const piece = startOf(text.slice(from), bytes - bytesOf({ ...part, [key]: '', cut: true }));
      if (piece) part[key] = piece;
      if (from + piece.length < text.length)
        return { part: { ...part, cut: true }, end: position + from + piece.length };
    }
    position += text.length;
  }
  return { part };
}
