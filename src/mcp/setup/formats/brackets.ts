import type { Json } from '../../../core/json.ts';
import { indentAt, lineEndOf, splice } from './format.ts';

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
  if (isAlone(text, brackets, member)) return splice(text, brackets.start + 1, brackets.end - 1);
  const own = commaAfter(text, member);
  if (own !== undefined) return splice(splice(text, own, own + 1), start, member.end);
  const rest = splice(text, start, member.end);
  const dangling = previous && commaAfter(text, previous);
  return dangling === undefined ? rest : splice(rest, dangling, dangling + 1);
}

/** Whether the brackets hold nothing else, not even a comment. */
export function isAlone(text: string, brackets: Span, member: Span): boolean {
  return /^[\s,]*$/.test(text.slice(brackets.start + 1, member.start) + text.slice(member.end, brackets.end - 1));
}

function commaAfter(text: string, { end }: Span): number | undefined {
  const found = UP_TO_COMMA.exec(text.slice(end));
  return found ? end + found[0].length - 1 : undefined;
}
