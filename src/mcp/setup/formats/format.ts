import type { Json } from '../../../core/json.ts';

/** A section of a settings file and a place in it: a key, or an index in a list. */
export type KeyPath = readonly (string | number)[];

/**
 * Edits one kind of settings file in place, by splicing its text. Printing a parsed file again would lose its layout.
 * `remove` undoes `add` to the byte, and takes along the containers that it leaves empty.
 */
export interface Format {
  /** Throws an error that names the line, if the text is broken. */
  parse(text: string): unknown;
  /** There must be nothing at `path` yet. */
  add(text: string, path: KeyPath, value: Json): string;
  /** There must be something at `path`. */
  remove(text: string, path: KeyPath): string;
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
export function nest(path: KeyPath, value: Json): Json {
  return path.reduceRight<Json>((inner, key) => (typeof key === 'number' ? [inner] : { [key]: inner }), value);
}

function endOfLine(text: string, offset: number): number {
  const newline = text.indexOf('\n', offset);
  if (newline === -1) return text.length;
  return text[newline - 1] === '\r' ? newline - 1 : newline;
}

/** A stretch of text; `end` is just past it. */
export interface Span {
  start: number;
  end: number;
}

/** An object or a list between brackets, as JSON has them and as YAML may. */
export interface Brackets extends Span {
  members: Span[];
}

/** White space and the comments of both languages, up to a comma. */
const UP_TO_COMMA = /^(?:\s|(?:\/\/|#).*(?!.)|\/\*(?:[^*]|\*(?!\/))*\*\/)*,/;

/** Adds a last member, laid out like the others. `key` is left out for a list. */
export function appendMember(text: string, brackets: Brackets, key: string | undefined, value: Json): string {
  const label = key === undefined ? '' : `${JSON.stringify(key)}: `;
  const last = brackets.members.at(-1);
  const eol = lineEndOf(text);
  const step = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  const outer = indentAt(text, brackets.start);
  const indent = last ? indentAt(text, last.start) : outer + step;
  const onOneLine = !text.slice(brackets.start, brackets.end).includes('\n');
  const member =
    onOneLine && last
      ? ` ${label}${JSON.stringify(value)}`
      : `\n${label}${JSON.stringify(value, null, step)}`.replaceAll('\n', eol + indent);

  const at = text.slice(0, brackets.end - 1).trimEnd().length;
  if (!last) return splice(text, at, at, onOneLine ? member + eol + outer : member);
  if (commaAfter(text, last) !== undefined) return splice(text, at, at, `${member},`);
  return splice(splice(text, at, at, member), last.end, last.end, ',');
}

export function removeMember(text: string, brackets: Brackets, member: Span): string {
  const start = text.slice(0, member.start).trimEnd().length;
  const previous = brackets.members.findLast(({ end }) => end <= member.start);
  if (isOnlyMember(text, brackets, member)) return splice(text, brackets.start + 1, brackets.end - 1);
  const own = commaAfter(text, member);
  if (own !== undefined) return splice(splice(text, own, own + 1), start, member.end);
  const rest = splice(text, start, member.end);
  const dangling = previous && commaAfter(text, previous);
  return dangling === undefined ? rest : splice(rest, dangling, dangling + 1);
}

/** Whether the brackets hold nothing else, not even a comment. */
export function isOnlyMember(text: string, brackets: Span, member: Span): boolean {
  return /^[\s,]*$/.test(text.slice(brackets.start + 1, member.start) + text.slice(member.end, brackets.end - 1));
}

function commaAfter(text: string, { end }: Span): number | undefined {
  const found = UP_TO_COMMA.exec(text.slice(end));
  return found ? end + found[0].length - 1 : undefined;
}
