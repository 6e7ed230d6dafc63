import { isDeepStrictEqual } from 'node:util';
import { type AST, getStaticTOMLValue, ParseError, parseTOML } from 'toml-eslint-parser';
import { isRecord, isTextTooDeep, isValueTooDeep, TOO_DEEP } from '../../../core/json.ts';
import {
  type Format,
  insertLines,
  type KeyPath,
  lineEndOf,
  nest,
  removeLines,
  removeMember,
  type Span,
  splice,
  startOfLine,
} from './format.ts';

/** Tells a plain value that errand wrote from the same value of the user's own. */
const SIGNATURE = '# Added by errand setup';

/** TOML. The value that `add` is given must be a table, unless it goes at the top level. */
export const toml: Format = {
  parse(text) {
    if (isTextTooDeep(text)) throw new Error(`it is ${TOO_DEEP}`);
    try {
      const value = getStaticTOMLValue(parseTOML(text));
      // Dotted keys nest without brackets.
      if (isValueTooDeep(value)) throw new Error(`it is ${TOO_DEEP}`);
      return value;
    } catch (error) {
      throw error instanceof ParseError ? new Error(`line ${error.lineNumber}: ${error.message}`) : error;
    }
  },

  add(text, path, value) {
    if (path.length === 1 && !isRecord(value)) {
      return addTopLevelPair(text, `${pairsOf(nest(path, value)).join()} ${SIGNATURE}`);
    }
    const inline = inlineSection(text, path);
    if (inline) {
      const pair = pairsOf(nest(path.slice(-1), value)).join();
      const end = inline.body.at(-1)?.range[1];
      return end ? splice(text, end, end, `, ${pair}`) : splice(text, ...inline.range, `{ ${pair} }`);
    }
    const table = [`[${path.map(keyOf).join('.')}]`, ...pairsOf(value)];
    return insertLines(text, text.length - 1, text === '' ? table : ['', ...table]);
  },

  remove(text, path) {
    const inline = inlineSection(text, path);
    const [ownPair] = inline?.body.flatMap((pair) => partsUnder(path.slice(-1), pair)) ?? [];
    if (inline && ownPair) {
      return removeMember(text, { ...spanOf(inline), members: inline.body.map(spanOf) }, spanOf(ownPair));
    }
    const parts = parseTOML(text).body[0].body.flatMap((node) => partsUnder(path, node));
    // The last part is removed first, so that the offsets of the others stay valid.
    return parts.reduceRight((rest, { type, range: [start, end] }) => {
      // `add` puts a blank line above a table, so that line is removed with the table.
      const above = startOfLine(rest, Math.max(0, startOfLine(rest, start) - 1));
      const blankAbove = type === 'TOMLTable' && rest.slice(above, start).trim() === '';
      return removeLines(rest, blankAbove ? above : start, end - 1);
    }, text);
  },

  isSigned(text, path) {
    const [pair] = parseTOML(text).body[0].body.flatMap((node) => partsUnder(path, node));
    const after = pair ? text.slice(pair.range[1]) : '';
    return after.replace(/^[ \t]*/, '').startsWith(SIGNATURE);
  },
};

/** Such a pair has to come before the first table. */
function addTopLevelPair(text: string, pair: string): string {
  const last = parseTOML(text).body[0].body.findLast(({ type }) => type === 'TOMLKeyValue');
  if (last) return insertLines(text, last.range[1] - 1, [pair]);
  // Editors look for this comment in the first line.
  return text.startsWith('#:schema') ? insertLines(text, 0, [pair]) : pair + lineEndOf(text) + text;
}

/** The section that holds `path`, if it is written as `key = { … }`. TOML lets no later table add to such a section. */
function inlineSection(text: string, path: KeyPath): AST.TOMLInlineTable | undefined {
  const section = parseTOML(text).body[0].body.find(({ key }) =>
    isDeepStrictEqual(getStaticTOMLValue(key), path.slice(0, -1)),
  );
  return section?.type === 'TOMLKeyValue' && section.value.type === 'TOMLInlineTable' ? section.value : undefined;
}

function spanOf({ range: [start, end] }: AST.TOMLNode): Span {
  return { start, end };
}

/**
 * The parts of `node` that define something at or below `path`. A table may be spread over sub-tables and dotted keys.
 */
function partsUnder(path: KeyPath, node: AST.TOMLTable | AST.TOMLKeyValue, prefix: KeyPath = []): (typeof node)[] {
  const own = [...prefix, ...getStaticTOMLValue(node.key)];
  if (path.every((key, index) => own[index] === key)) return [node];
  return node.type === 'TOMLTable' ? node.body.flatMap((pair) => partsUnder(path, pair, own)) : [];
}

function keyOf(key: string | number): string {
  return /^[\w-]+$/.test(String(key)) ? String(key) : JSON.stringify(key);
}

function literalOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(literalOf).join(', ')}]`;
  return isRecord(value) ? `{ ${pairsOf(value).join(', ')} }` : JSON.stringify(value);
}

function pairsOf(table: unknown): string[] {
  return Object.entries(table ?? {}).map(([key, value]) => `${keyOf(key)} = ${literalOf(value)}`);
}
