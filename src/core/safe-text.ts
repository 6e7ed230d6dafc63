// biome-ignore-all lint/suspicious/noControlCharactersInRegex: finding them is this file's job
import { isRecord } from './json.ts';

/** Whole CSI and OSC sequences, such as the colours of a test run. */
const ESCAPE_SEQUENCE = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)/g;

/** C0 but for tab and newline, DEL, C1, and the bidirectional embeddings, overrides and isolates. */
const CONTROL_CHARACTER = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** The text as a terminal may get it: sequences are dropped, and any other control character is spelled out. */
export function safeText(text: string): string {
  return spellOutControls(text.replace(ESCAPE_SEQUENCE, '').replace(/\r\n?/g, '\n'));
}

/** For text in which nothing may go unseen, such as a diff. */
export function spellOutControls(text: string): string {
  return text.replace(CONTROL_CHARACTER, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** JSON that parses to the same value. `JSON.stringify` alone lets DEL, C1 and bidirectional controls through. */
export function safeJson(value: unknown): string {
  return spellOutControls(JSON.stringify(value));
}

/** A copy of plain data with `safeText` applied to every string, so that no view can forget one. */
export function safeValue<Value>(value: Value): Value;
export function safeValue(value: unknown): unknown {
  if (typeof value === 'string') return safeText(value);
  if (Array.isArray(value)) return value.map(safeValue);
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [safeText(key), safeValue(inner)]));
}
