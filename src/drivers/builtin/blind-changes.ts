// A model that reads a file and changes it in one response has only guessed what is in it.

import { paragraphs } from '../../core/prompts.ts';
import { callsOf, type Part, type ToolCallPart, textOf } from './conversation.ts';

export const BLIND_WRITE =
  'Nothing was written, because you had not seen the file yet. Now that you have, decide again.';

/** A blind edit fails by itself if the guess is wrong, but a blind write destroys the file. */
export function isBlindWrite(call: ToolCallPart, earlier: ToolCallPart[]): boolean {
  return call.name === 'write_file' && isReadBy(earlier, call);
}

/**
 * Cuts calls that were written as text before the first blind change, if there is one. A small model that sees its own
 * guess in the conversation repeats it, even after it has read the file.
 */
export function cutBeforeBlindChange(parts: Part[]): { parts: Part[]; written: string } | undefined {
  const calls = callsOf(parts);
  const blind = calls.find(
    (call, index) => ['write_file', 'edit_file'].includes(call.name) && isReadBy(calls.slice(0, index), call),
  );
  if (!blind) return undefined;
  const kept = parts.slice(0, parts.indexOf(blind));
  return { parts: kept, written: paragraphs(textOf(kept), callsOf(kept).map(asText).join('\n')) };
}

function isReadBy(calls: ToolCallPart[], { input: { path } }: ToolCallPart): boolean {
  return path !== undefined && calls.some(({ name, input }) => name === 'read_file' && input.path === path);
}

function asText({ name, input }: ToolCallPart): string {
  return `<tool_call>\n{"name": "${name}", "arguments": ${JSON.stringify(input)}}\n</tool_call>`;
}
