import type { Json } from '../../../core/json.ts';

// What a format of settings files must provide, and the text edits that the formats share.

/** The keys and list indexes that lead from the top of a settings file to one value. */
export type KeyPath = readonly (string | number)[];

/**
 * Edits one kind of settings file in place, by splicing its text. Printing a parsed file again would lose its layout.
 * `remove` undoes `add` byte for byte, so it also removes any container that it leaves empty.
 */
export interface Format {
  /** Throws an error that names the line, if the text is broken. */
  parse(text: string): unknown;
  /** There must be nothing at `path` yet. */
  add(text: string, path: KeyPath, value: Json): string;
  /** There must be something at `path`. */
  remove(text: string, path: KeyPath): string;
  /** Whether the plain value at `path` bears the comment that `add` puts beside one, if this format has that. */
  isSigned?(text: string, path: KeyPath): boolean;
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

/** Inserts lines after the line that holds `offset`. If the text has no final line end, none is added. */
export function insertLines(text: string, offset: number, lines: string[]): string {
  const eol = lineEndOf(text);
  if (text === '') return lines.join(eol) + eol;
  const end = endOfLine(text, offset);
  return splice(text, end, end, eol + lines.join(eol));
}

/** Removes whole lines, from the line that holds the offset `start` to the line that holds the offset `last`. */
export function removeLines(text: string, start: number, last: number): string {
  const before = text.slice(0, startOfLine(text, start));
  const after = text.slice(endOfLine(text, last));
  return before === '' ? after.replace(/^\r?\n/, '') : before.replace(/\r?\n$/, '') + after;
}

/** Wraps `value` in the containers that `path` leads through: `nest(['a', 0], 1)` is `{ a: [1] }`. */
export function nest(path: KeyPath, value: Json): Json {
  return path.reduceRight<Json>((inner, key) => (typeof key === 'number' ? [inner] : { [key]: inner }), value);
}

function endOfLine(text: string, offset: number): number {
  const newline = text.indexOf('\n', offset);
  if (newline === -1) return text.length;
  return text[newline - 1] === '\r' ? newline - 1 : newline;
}

/** A range of offsets in the text. `end` is exclusive. */
export interface Span {
  start: number;
  end: number;
}

/** An object or a list between brackets, as in JSON, YAML's flow style and TOML's inline tables. */
export interface Brackets extends Span {
  members: Span[];
}

/** Matches white space and JSON or YAML comments, up to and including a comma. */
const UP_TO_COMMA = /^(?:\s|(?:\/\/|#).*(?!.)|\/\*(?:[^*]|\*(?!\/))*\*\/)*,/;

/** Adds a last member, laid out like the others. `key` is left out for a list. */
export function appendMember(text: string, brackets: Brackets, key: string | undefined, value: Json): string {
  const label = key === undefined ? '' : `${JSON.stringify(key)}: `;
  const last = brackets.members.at(-1);
  const eol = lineEndOf(text);
  const indentUnit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  const outerIndent = indentAt(text, brackets.start);
  const indent = last ? indentAt(text, last.start) : outerIndent + indentUnit;
  const onOneLine = !text.slice(brackets.start, brackets.end).includes('\n');
  const member =
    onOneLine && last
      ? ` ${label}${JSON.stringify(value)}`
      : `\n${label}${JSON.stringify(value, null, indentUnit)}`.replaceAll('\n', eol + indent);

  const at = text.slice(0, brackets.end - 1).trimEnd().length;
  if (!last) return splice(text, at, at, onOneLine ? member + eol + outerIndent : member);
  const hasTrailingComma = commaAfter(text, last) !== undefined;
  if (hasTrailingComma) return splice(text, at, at, `${member},`);
  return splice(splice(text, at, at, member), last.end, last.end, ',');
}

/**
 * Removes a member and one comma: the comma after the member, or for a last member without one, the comma before it.
 */
export function removeMember(text: string, brackets: Brackets, member: Span): string {
  const start = text.slice(0, member.start).trimEnd().length;
  const previous = brackets.members.findLast(({ end }) => end <= member.start);
  if (isOnlyMember(text, brackets, member)) return splice(text, brackets.start + 1, brackets.end - 1);
  const ownComma = commaAfter(text, member);
  if (ownComma !== undefined) return splice(splice(text, ownComma, ownComma + 1), start, member.end);
  const rest = splice(text, start, member.end);
  const danglingComma = previous && commaAfter(text, previous);
  return danglingComma === undefined ? rest : splice(rest, danglingComma, danglingComma + 1);
}

/** Whether the brackets hold nothing but `member`, not even a comment. */
export function isOnlyMember(text: string, brackets: Span, member: Span): boolean {
  return /^[\s,]*$/.test(text.slice(brackets.start + 1, member.start) + text.slice(member.end, brackets.end - 1));
}

function commaAfter(text: string, { end }: Span): number | undefined {
  const found = UP_TO_COMMA.exec(text.slice(end));
  return found ? end + found[0].length - 1 : undefined;
}
