import type { JsonObject } from '../../core/json.ts';
import { asText, bytesOf, startOf } from './encode.ts';

/** Each entry has its own range of offsets, so an offset stays right while other entries change. */
const OFFSETS_PER_ENTRY = 1e9;

/** A field up to this size is repeated on every page of its entry. A larger one is text that runs across pages. */
const SMALL_FIELD_BYTES = 400;

export interface Page {
  entries: JsonObject[];
  /** Where the next page starts, if there is one. */
  nextOffset?: number;
}

/** The entries from `offset` on that fit in `bytes`. One that is larger than a page comes in parts, with nothing lost. */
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
