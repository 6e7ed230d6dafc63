import { isMap, isNode, isScalar, type Pair, parseDocument, stringify, type YAMLMap } from 'yaml';
import { requireShallowYaml } from '../../../config/documents/yaml.ts';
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

/** Hermes reads YAML with Python, where `no` and `off` are booleans, and the last of two equal keys wins. */
const DIALECT = { version: '1.1', uniqueKeys: false } as const;

/** YAML. A path may hold only keys, and no list indexes. */
export const yaml: Format = {
  parse(text) {
    requireShallowYaml(text);
    const document = parseDocument(text, DIALECT);
    const [first] = document.errors;
    if (first) throw new Error(`line ${first.linePos?.[0].line}: ${first.message.replace(/ at line \d.*/s, '')}`);
    return document.toJS();
  },

  add(text, path, value) {
    // The value goes into the deepest map on the path that exists already.
    const depth = path.findLastIndex((_, length) => mapAt(text, path.slice(0, length)));
    const map = mapAt(text, path.slice(0, Math.max(0, depth)));
    if (!map) return insertLines(text, text.length - 1, linesOf(nest(path, value), ''));
    const member = nest(path.slice(depth + 1), value);
    const indent = indentAt(text, spanOf(map).start);

    // The key may be there already, with no value or with `null`.
    const emptyPair = pairOf(map, path[depth]);
    if (emptyPair) {
      const { start, end } = spanOf(emptyPair.value);
      if (map.flow) return splice(text, start, end, JSON.stringify(member));
      return insertLines(splice(text, start, end), spanOf(emptyPair.key).end, linesOf(member, `${indent}  `));
    }
    if (map.flow) return appendMember(text, bracketsOf(text, map), String(path[depth]), member);
    return insertLines(text, pairSpan(text, map.items.at(-1)).end, linesOf(nest(path.slice(depth), value), indent));
  },

  remove(text, path) {
    const map = mapAt(text, path.slice(0, -1));
    if (!map) return text;
    const member = pairSpan(text, pairOf(map, path.at(-1)));
    const outerMap = mapAt(text, path.slice(0, -2));
    if (map.flow) {
      const brackets = bracketsOf(text, map);
      const removesSection = path.length > 1 && isOnlyMember(text, brackets, member) && outerMap?.flow;
      return removesSection ? yaml.remove(text, path.slice(0, -1)) : removeMember(text, brackets, member);
    }
    const section = pairOf(outerMap, path.at(-2));
    if (!section || map.items.length > 1) return removeLines(text, member.start, member.end);
    // The section would be left empty, so its key is removed too, unless the section holds a comment.
    const sectionKey = spanOf(section.key);
    const hasComment = text.slice(sectionKey.end, member.start).includes('#');
    return removeLines(text, hasComment ? member.start : sectionKey.start, member.end);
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

/**
 * From a pair's key to the end of its value. The parser's range for a block also covers the comments that follow it.
 */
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
