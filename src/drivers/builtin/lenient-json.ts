// Reads JSON as small models write it.

import { isRecord, type JsonObject, parseShallowJson } from '../../core/json.ts';

const FENCE = /^```\w*|```$/g;
/** A string that is never closed runs to the end of the text, so that nothing inside it is taken for JSON. */
const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"?|'[^'\\]*(?:\\.[^'\\]*)*'?`;
const STRING_WORD_OR_TRAILING_COMMA = new RegExp(String.raw`${STRING}|\w+(?:\s*:)?|,(?=\s*[}\]])`, 'gs');
const STRING_OR_BRACKET = new RegExp(String.raw`${STRING}|[{}[\]]`, 'gs');
const PYTHON_WORDS = new Map([
  ['True', 'true'],
  ['False', 'false'],
  ['None', 'null'],
]);

/** Parses a call's arguments, forgiving the usual mistakes. Throws if the text is still not a JSON object. */
export function parseArguments(text: string): JsonObject {
  const parsed = parseLeniently(text);
  // Some models encode the object twice.
  const value = typeof parsed === 'string' ? parseLeniently(parsed) : parsed;
  if (value === null) return {};
  if (!isRecord(value)) throw new Error(`got ${Array.isArray(value) ? 'a list' : `a ${typeof value}`}`);
  return value as JsonObject;
}

/**
 * `JSON.parse` that forgives a code fence, a trailing comma, a raw line break in a string, a key without quotes, and
 * Python's single quotes and constants.
 */
export function parseLeniently(text: string): unknown {
  try {
    return parseShallowJson(text);
  } catch {
    const bare = text.trim().replace(FENCE, '').trim();
    return parseShallowJson(bare.replace(STRING_WORD_OR_TRAILING_COMMA, repairToken) || '{}');
  }
}

/** Finds the end of the object or list that opens at `start`. One that is never closed ends with the text. */
export function endOfValue(text: string, start: number): number {
  let depth = 0;
  for (const { 0: token, index } of text.slice(start).matchAll(STRING_OR_BRACKET)) {
    if (token === '{' || token === '[') depth++;
    else if ((token === '}' || token === ']') && --depth === 0) return start + index + 1;
  }
  return text.length;
}

function repairToken(token: string): string {
  if (token === ',') return '';
  if (/^\w/.test(token)) return PYTHON_WORDS.get(token) ?? token.replace(/^(\w+)\s*:$/, '"$1":');
  const [quote] = token;
  return token.replace(/\\.|["'\n\r\t]/gs, (found) => {
    if (found === quote) return '"';
    if (found === "\\'") return "'";
    return found.length > 1 ? found : JSON.stringify(found).slice(1, -1);
  });
}
