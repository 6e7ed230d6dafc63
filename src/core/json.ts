import { ErrandError } from './errors.ts';

export type Json = null | boolean | number | string | Json[] | JsonObject;

export interface JsonObject {
  [key: string]: Json | undefined;
}

/** How many lists and objects may enclose one another in any input. Deeper values exhaust the stack or the memory. */
export const MAX_NESTING = 100;
/** Completes "The body is …". */
export const TOO_DEEP: string = `nested more than ${MAX_NESTING} deep, which is over the limit for lists and objects`;

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** `JSON.parse` for text that errand did not write. `subject` starts the refusal of text that is nested too deeply. */
export function parseShallowJson(text: string, subject = 'The JSON'): unknown {
  if (isTextTooDeep(text)) throw tooDeepError(subject);
  return JSON.parse(text);
}

export function isJson(text: string): boolean {
  try {
    parseShallowJson(text);
    return true;
  } catch {
    return false;
  }
}

export function tooDeepError(subject: string): ErrandError {
  return new ErrandError('limit_exceeded', `${subject} is ${TOO_DEEP}.`);
}

/**
 * Counts the brackets outside double quotes without parsing, and stops at the first one that is too deep. A quotation
 * ends with its line, so a stray quote in a comment hides nothing.
 */
export function isTextTooDeep(text: string): boolean {
  // Every chunk of a stream comes through here, and nearly all have too few brackets to need a closer look.
  if (occurrences(text, '{') + occurrences(text, '[') <= MAX_NESTING) return false;
  let depth = 0;
  let isQuoted = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') isQuoted = !isQuoted;
    else if (character === '\n') isQuoted = false;
    else if (isQuoted) index += character === '\\' ? 1 : 0;
    else if (character === ']' || character === '}') depth = Math.max(0, depth - 1);
    else if ((character === '[' || character === '{') && ++depth > MAX_NESTING) return true;
  }
  return false;
}

/** Stops counting once there are more than `MAX_NESTING`. */
function occurrences(text: string, character: string): number {
  let found = 0;
  for (let at = text.indexOf(character); at >= 0 && found <= MAX_NESTING; at = text.indexOf(character, at + 1)) found++;
  return found;
}

/** For a value that has been parsed already, or that a program has built. A value that holds itself is too deep. */
export function isValueTooDeep(value: unknown, levelsLeft: number = MAX_NESTING): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levelsLeft === 0 || Object.values(value).some((inner) => isValueTooDeep(inner, levelsLeft - 1));
}
