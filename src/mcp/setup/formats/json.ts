import { findNodeAtLocation, type Node, type ParseError, parse, parseTree, printParseErrorCode } from 'jsonc-parser';
import { isTextTooDeep, TOO_DEEP } from '../../../core/json.ts';
import {
  appendMember,
  type Brackets,
  type Format,
  insertLines,
  isOnlyMember,
  type KeyPath,
  nest,
  removeMember,
  type Span,
  splice,
} from './format.ts';

const LENIENT = { allowTrailingComma: true, allowEmptyContent: true };

/** JSON, with comments and trailing commas. */
export const json: Format = {
  parse(text) {
    if (isTextTooDeep(text)) throw new Error(`it is ${TOO_DEEP}`);
    const errors: ParseError[] = [];
    const value: unknown = parse(text, errors, LENIENT);
    const [first] = errors;
    if (!first) return value;
    const line = text.slice(0, first.offset).split('\n').length;
    throw new Error(`line ${line}: ${printParseErrorCode(first.error)}`);
  },

  add(text, path, value) {
    // The value goes into the deepest container on the path that exists already.
    const depth = path.findLastIndex((_, length) => nodeAt(text, path.slice(0, length)));
    const container = nodeAt(text, path.slice(0, Math.max(0, depth)));
    if (container?.type === 'null') {
      const { start, end } = spanOf(container);
      return splice(text, start, end, JSON.stringify(nest(path.slice(depth), value)));
    }
    if (!container) return insertLines(text, text.length - 1, JSON.stringify(nest(path, value), null, 2).split('\n'));
    const key = path[depth];
    const member = nest(path.slice(depth + 1), value);
    return appendMember(text, bracketsOf(container), typeof key === 'string' ? key : undefined, member);
  },

  remove(text, path) {
    const node = nodeAt(text, path);
    const member = node?.parent?.type === 'property' ? node.parent : node;
    if (!member?.parent) return text;
    const brackets = bracketsOf(member.parent);
    const emptiesContainer = path.length > 1 && isOnlyMember(text, brackets, spanOf(member));
    return emptiesContainer ? json.remove(text, path.slice(0, -1)) : removeMember(text, brackets, spanOf(member));
  },
};

function nodeAt(text: string, path: KeyPath): Node | undefined {
  const root = parseTree(text, [], LENIENT);
  return root && findNodeAtLocation(root, [...path]);
}

function spanOf({ offset, length }: Node): Span {
  return { start: offset, end: offset + length };
}

function bracketsOf(node: Node): Brackets {
  return { ...spanOf(node), members: (node.children ?? []).map(spanOf) };
}
