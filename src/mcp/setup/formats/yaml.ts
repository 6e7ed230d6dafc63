import { isMap, isNode, isScalar, type Pair, parseDocument, stringify, type YAMLMap } from 'yaml';
import type { Json } from '../../../core/json.ts';
import {
  appendMember,
  type Brackets,
  type Format,
  indentAt,
  insertLines,
  isOnlyMember,
  type KeyPath,
  nest,
  removeLines,
  removeMember,
  type Span,
  splice,
} from './format.ts';

// As Python reads it: there `no` and `off` are booleans, and of two equal keys the last counts.
const DIALECT = { version: '1.1', uniqueKeys: false } as const;

/** YAML, where every step of a path is a key. */
export const yaml: Format = {
  parse(text) {
    const document = parseDocument(text, DIALECT);
    const [first] = document.errors;
    if (first) throw new Error(`line ${first.linePos?.[0].line}: ${first.message.replace(/ at line \d.*/s, '')}`);
    return document.toJS();
  },

  add(text, path, value) {
    const depth = path.findLastIndex((_, length) => mapAt(text, path.slice(0, length)));
    const map = mapAt(text, path.slice(0, Math.max(0, depth)));
    if (!map) return insertLines(text, text.length - 1, linesOf(nest(path, value), ''));
    const member = nest(path.slice(depth + 1), value);
    const blank = pairOf(map, path[depth]);
    if (map.flow && blank)
      return splice(text, spanOf(blank.value).start, spanOf(blank.value).end, JSON.stringify(member));
    if (map.flow) return appendMember(text, bracketsOf(text, map), String(path[depth]), member);
    const indent = indentAt(text, spanOf(map).start);
    if (!blank)
      return insertLines(text, pairSpan(text, map.items.at(-1)).end, linesOf(nest(path.slice(depth), value), indent));
    // A key with no value, or `null`.
    const { start, end } = spanOf(blank.value);
    return insertLines(splice(text, start, end), spanOf(blank.key).end, linesOf(member, `${indent}  `));
  },

  remove(text, path) {
    const map = mapAt(text, path.slice(0, -1));
    if (!map) return text;
    const member = pairSpan(text, pairOf(map, path.at(-1)));
    if (map.flow) {
      const brackets = bracketsOf(text, map);
      const takesSection =
        path.length > 1 && isOnlyMember(text, brackets, member) && mapAt(text, path.slice(0, -2))?.flow;
      return takesSection ? yaml.remove(text, path.slice(0, -1)) : removeMember(text, brackets, member);
    }
    const section = pairOf(mapAt(text, path.slice(0, -2)), path.at(-2));
    const alone = section && map.items.length === 1 && !text.slice(spanOf(section.key).end, member.start).includes('#');
    return removeLines(text, alone ? spanOf(section.key).start : member.start, member.end);
  },
};

function mapAt(text: string, path: KeyPath): YAMLMap | undefined {
  let node: unknown = parseDocument(text, DIALECT).contents;
  for (const key of path) node = isMap(node) ? pairOf(node, key)?.value : undefined;
  return isMap(node) ? node : undefined;
}

function pairOf(map: YAMLMap | undefined, key: unknown): Pair | undefined {
  return map?.items.findLast((pair) => isScalar(pair.key) && pair.key.value === key);
}

function spanOf(node: unknown): Span {
  const [start = 0, end = 0] = (isNode(node) && node.range) || [];
  return { start, end };
}

/** A block's own range takes in the line end and the comments after it, which are not the pair's. */
function pairSpan(text: string, pair: Pair | undefined): Span {
  const key = spanOf(pair?.key);
  if (isMap(pair?.value) && !pair.value.flow) return { ...key, end: pairSpan(text, pair.value.items.at(-1)).end };
  return { ...key, end: text.slice(0, Math.max(key.end, spanOf(pair?.value).end)).trimEnd().length };
}

function bracketsOf(text: string, map: YAMLMap): Brackets {
  return { ...spanOf(map), members: map.items.map((pair) => pairSpan(text, pair)) };
}

function linesOf(value: Json, indent: string): string[] {
  const lines = stringify(value, { ...DIALECT, lineWidth: 0 })
    .trimEnd()
    .split('\n');
  return lines.map((line) => indent + line);
}
