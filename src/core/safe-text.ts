// biome-ignore-all lint/suspicious/noControlCharactersInRegex: finding them is this file's job

// Text from an agent may hold control characters that drive a terminal, or that hide and reorder what a person reads.
// The CLI and the page pass such text through these functions before they show it.

import { isRecord } from './json.ts';

/** Matches a whole CSI or OSC escape sequence, such as a colour in the output of a test run. */
const ESCAPE_SEQUENCE = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)/g;

/**
 * Matches the C0 controls except tab and newline, DEL, the C1 controls, and Unicode's bidirectional embeddings,
 * overrides and isolates.
 */
const CONTROL_CHARACTER = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Drops escape sequences, turns carriage returns into newlines, and spells out any other control character. */
export function safeText(text: string): string {
  return spellOutControls(text.replace(ESCAPE_SEQUENCE, '').replace(/\r\n?/g, '\n'));
}

/** Writes each control character as `\uXXXX` and drops nothing. Use this where all must be seen, as in a diff. */
export function spellOutControls(text: string): string {
  return text.replace(CONTROL_CHARACTER, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/**
 * Writes JSON that is safe to show and still parses to the same value. `JSON.stringify` alone lets DEL, the C1 controls
 * and the bidirectional controls through.
 */
export function safeJson(value: unknown): string {
  return spellOutControls(JSON.stringify(value));
}

/** Copies plain data with `safeText` applied to every key and string, so that no view can forget a field. */
export function safeValue<Value>(value: Value): Value;
export function safeValue(value: unknown): unknown {
  if (typeof value === 'string') return safeText(value);
  if (Array.isArray(value)) return value.map(safeValue);
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [safeText(key), safeValue(inner)]));
}
