import type { Json, JsonObject } from '../../core/json.ts';
import { asText, bytesOf, endOf, startOf } from './encode.ts';

/** Fields that errand alone writes and that are always small. They are never cut. */
const IDENTITY = new Set(['task_index', 'task_id', 'status', 'exit_reason', 'state']);

/** With less room than this an entry says too little, so fewer are shown instead. */
const LEAST_ENTRY_BYTES = 280;
const MARK_BYTES = 48;

/**
 * Makes a list of entries fit in `bytes`. Each gets an equal share, and what a small one leaves goes to the others.
 * One that was shortened has `cut: true`. If there are too many, those of the lowest `rank` are shown, in that order.
 */
export function shortenEntries(
  entries: JsonObject[],
  bytes: number,
  rank: (entry: JsonObject) => number,
): JsonObject[] {
  let room = bytes;
  const chosen = new Map<JsonObject, number>();
  for (const entry of entries.toSorted((a, b) => rank(a) - rank(b))) {
    const size = bytesOf(entry, bytes) + 1;
    room -= Math.min(size, LEAST_ENTRY_BYTES);
    if (room < 0) break;
    chosen.set(entry, size);
  }
  const shown = chosen.size === entries.length ? entries : [...chosen.keys()];
  const share = fairShare([...chosen.values()], bytes);
  return shown.map((entry) => shortenEntry(entry, share - 1));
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

/** The first fields matter most, so the last ones go when a share would hold little more than a mark. */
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
