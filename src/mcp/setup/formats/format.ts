import type { Json } from '../../../core/json.ts';

/** A section of a settings file and a place in it: a key, or an index in a list. */
export type Path = readonly (string | number)[];

/**
 * Edits one kind of settings file in place, by splicing its text. Printing a parsed file again would lose its layout.
 * `remove` undoes `add` to the byte, and takes along the containers that it leaves empty.
 */
export interface Format {
  /** Throws an error that names the line, if the text is broken. */
  parse(text: string): unknown;
  /** There must be nothing at `path` yet. */
  add(text: string, path: Path, value: Json): string;
  /** There must be something at `path`. */
  remove(text: string, path: Path): string;
}

export function splice(text: string, start: number, end: number, replacement = ''): string {
  return text.slice(0, start) + replacement + text.slice(end);
}

export function lineEndOf(text: string): string {
  return text.includes('\r\n') ? '\r\n' : '\n';
}

export function startOfLine(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1;
}

export function indentAt(text: string, offset: number): string {
  return /^[ \t]*/.exec(text.slice(startOfLine(text, offset)))?.[0] ?? '';
}

/** Puts lines after the line that holds `offset`. A file that lacked a final line end still does. */
export function insertLines(text: string, offset: number, lines: string[]): string {
  const eol = lineEndOf(text);
  if (text === '') return lines.join(eol) + eol;
  const end = endOfLine(text, offset);
  return splice(text, end, end, eol + lines.join(eol));
}

/** Removes the lines from the one that holds `start` to the one that holds `last`. */
export function removeLines(text: string, start: number, last: number): string {
  const before = text.slice(0, startOfLine(text, start));
  const after = text.slice(endOfLine(text, last));
  return before === '' ? after.replace(/^\r?\n/, '') : before.replace(/\r?\n$/, '') + after;
}

/** `value` inside the containers that `path` leads through. */
export function nest(path: Path, value: Json): Json {
  return path.reduceRight<Json>((inner, key) => (typeof key === 'number' ? [inner] : { [key]: inner }), value);
}

function endOfLine(text: string, offset: number): number {
  const newline = text.indexOf('\n', offset);
  if (newline === -1) return text.length;
  return text[newline - 1] === '\r' ? newline - 1 : newline;
}
