import { isRecord } from '../../core/json.ts';
import { parseLeniently } from './lenient-json.ts';
import type { RawCall } from './wire/model.ts';

/** How the chat templates of open models mark a call. */
const OPENING = /<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>/;
const CLOSING = /<\/tool_call>\s*$/;
const FIRST_NAME = /"name"\s*:\s*"([^"]+)"/;

export interface WrittenCalls {
  /** What the reply says before them. */
  prose: string;
  calls: RawCall[];
}

/**
 * The calls in a reply's text, which is where they stay when a server has no parser for its model's format.
 * Marked calls must end the reply. Unmarked JSON must be the whole reply, and `mayBeBare` must accept its tools.
 */
export function writtenCalls(text: string, mayBeBare: (name: string) => boolean): WrittenCalls | undefined {
  const [prose = '', ...blocks] = text.split(OPENING);
  if (blocks.length === 0) {
    const calls = /^\s*(```|[[{])/.test(text) ? callsIn(text) : undefined;
    return calls?.length && calls.every(({ name }) => mayBeBare(name)) ? { prose: '', calls } : undefined;
  }
  const bodies = blocks.map((block) => block.replace(CLOSING, '').trim());
  const isQuoted = prose.split('`').length % 2 === 0 || bodies.some((body) => body.includes('</tool_call>'));
  if (isQuoted || !bodies.every((body) => /^[[{]/.test(body))) return undefined;
  return { prose: prose.trim(), calls: bodies.flatMap((body) => callsIn(body) ?? brokenCall(body)) };
}

function callsIn(json: string): RawCall[] | undefined {
  try {
    const calls = [parseLeniently(json)].flat().map(callOf);
    return calls.every((call) => call !== undefined) ? calls : undefined;
  } catch {
    return undefined;
  }
}

function callOf(value: unknown): RawCall | undefined {
  const call = isRecord(value) && isRecord(value.function) ? value.function : value;
  if (!isRecord(call) || typeof call.name !== 'string') return undefined;
  const input = call.arguments ?? call.parameters;
  // With a description, it is a tool's definition.
  if (input === undefined || 'description' in call) return undefined;
  return { type: 'call', id: '', name: call.name, arguments: JSON.stringify(input) };
}

/** It goes back to the model with an error, as broken arguments do. */
function brokenCall(body: string): RawCall {
  return { type: 'call', id: '', name: FIRST_NAME.exec(body)?.[1] ?? '', arguments: body };
}
