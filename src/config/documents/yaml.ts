import * as yaml from 'yaml';
import { messageOf } from '../../core/errors.ts';
import { MAX_NESTING, TOO_DEEP } from '../../core/json.ts';
import { MAX_BATCH_TASKS, requireBatchSize } from '../limits.ts';
import { type Document, DocumentSyntaxError, type Path } from './document.ts';

const QUOTE_IT = 'Put text that holds ": " in quotes, and check the indentation.';
const QUOTE_THE_BANG = 'Put text that starts with "!" in quotes.';
const QUOTE_THE_HASH = 'YAML drops the text from "#" on. Put it all in quotes, or a space after the "#" of a comment.';
const FREE_TEXT = /^(goal|context|description|instructions|verify)$/i;
const ADVICE: Partial<Record<yaml.ErrorCode, string>> = {
  BLOCK_AS_IMPLICIT_KEY: QUOTE_IT,
  MULTILINE_IMPLICIT_KEY: QUOTE_IT,
  BAD_SCALAR_START: 'Put the text in quotes.',
  BAD_DQ_ESCAPE: 'Use single quotes around text with backslashes.',
  TAB_AS_INDENT: 'Indent with spaces.',
  TAG_RESOLVE_FAILED: QUOTE_THE_BANG,
};

/** The indentation, the dashes and the key that start a line. */
const LINE_START = /^[ \u00a0-]*(?:[\w-]+:\u00a0)?/gm;

export function parseYaml(saved: string): Document[] {
  // Text copied from a web page is indented with no-break spaces, which YAML would take for part of a key.
  const text = saved.includes('\u00a0') ? saved.replace(LINE_START, (start) => start.replaceAll('\u00a0', ' ')) : saved;
  requireFewEnoughItems(text);
  const lines = new yaml.LineCounter();
  const lineAt = (offset: number) => lines.linePos(offset).line;
  const composer = new yaml.Composer({ merge: true, logLevel: 'error' });
  return [...composer.compose(shallowTokens(text, lines))]
    .map((document) => ({
      value: contentOf(document, text, lineAt),
      lineOf: (path: Path) => lineAt(offsetOf(document.contents, path) ?? document.range[0]),
    }))
    .filter(({ value }) => value !== null);
}

/** Throws if the text is nested too deeply. Call it before the text is given to the `yaml` package in any other way. */
export function requireShallowYaml(text: string): void {
  Array.from(shallowTokens(text, new yaml.LineCounter()));
}

/** Feeds the parser one piece at a time, because by itself it would read any depth and then crash the process. */
function* shallowTokens(text: string, lines: yaml.LineCounter): Generator<yaml.CST.Token> {
  const parser = new yaml.Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new yaml.Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > MAX_NESTING && parser.stack.filter(yaml.CST.isCollection).length > MAX_NESTING) {
      throw new DocumentSyntaxError(lines.linePos(parser.offset).line, `values are ${TOO_DEEP}.`);
    }
  }
  yield* parser.end();
}

function contentOf(document: yaml.Document.Parsed, text: string, lineAt: (offset: number) => number): unknown {
  // YAML only warns of an unknown tag, but the tag is dropped from the value, as in `verify: ! grep -q TODO a.ts`.
  const problem = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
  if (problem) throw new DocumentSyntaxError(lineAt(problem.pos[0]), describe(problem, text));
  const anchors = new Map<string, unknown>();
  try {
    yaml.visit(document, {
      Node(_, node, around) {
        const line = () => lineAt(node.range?.[0] ?? 0);
        if (yaml.isAlias(node)) {
          const target = anchors.get(node.source);
          if (target && !around.some((each) => each === target)) return;
          throw new DocumentSyntaxError(
            line(),
            `*${node.source} names no anchor. Put text that starts with "*" in quotes.`,
          );
        }
        if (node.anchor) anchors.set(node.anchor, node);
        if (node.tag === '!') throw new DocumentSyntaxError(line(), QUOTE_THE_BANG);
        if (yaml.isScalar(node) && isCutByHash(node, around.at(-1), text))
          throw new DocumentSyntaxError(line(), QUOTE_THE_HASH);
        if (yaml.isScalar(node) && !around.some(isSchema)) keepAsTyped(node);
      },
    });
    return document.toJS({ maxAliasCount: 20_000 });
  } catch (error) {
    throw error instanceof DocumentSyntaxError
      ? error
      : new DocumentSyntaxError(lineAt(document.range[0]), messageOf(error));
  }
}

/**
 * Keeps a number or a boolean as the text that was typed, so that `name: 1.10` does not become 1.1. The reader of each
 * field converts the text to the field's type.
 */
function keepAsTyped(scalar: yaml.Scalar): void {
  if (typeof scalar.value === 'number' || typeof scalar.value === 'boolean') scalar.value = scalar.source;
}

/**
 * Whether YAML took the end of a free text for a comment. In `goal: Fix issue #123`, the number belongs to the goal.
 */
function isCutByHash({ type, range }: yaml.Scalar, parent: unknown, text: string): boolean {
  const isFreeText = yaml.isPair(parent) ? FREE_TEXT.test(String(parent.key)) : yaml.isSeq(parent);
  const end = range?.[1] ?? 0;
  return isFreeText && type === 'PLAIN' && /^ #[^\s#]/.test(text.slice(end, end + 3));
}

function isSchema(node: unknown): boolean {
  return yaml.isPair(node) && /^output.?schema$/i.test(String(node.key));
}

/** Refuses a batch that is too large before the slow parse, by counting the list items at the batch's indentation. */
function requireFewEnoughItems(text: string): void {
  const start = Math.max(0, text.search(/^tasks:/im));
  const [, indent] = /^(?:tasks:|---)?(?:[ \t]*(?:#.*)?\n){0,100}( *)- /i.exec(text.slice(start)) ?? [];
  if (indent === undefined) return;
  const list = text.slice(start + 1).split(/\n[a-z]/i, 1)[0] ?? '';
  requireBatchSize(list.split(`\n${indent}- `, MAX_BATCH_TASKS + 2).length - 1);
}

function describe({ code, message, pos }: yaml.YAMLError, text: string): string {
  if (code !== 'DUPLICATE_KEY') return `${message}. ${ADVICE[code] ?? ''}`.trim();
  return `the key "${/^["']?([^:"'\n]*)/.exec(text.slice(pos[0], pos[0] + 60))?.[1]}" appears twice. Keep one.`;
}

function offsetOf(node: unknown, [key, ...rest]: Path): number | undefined {
  if (yaml.isMap(node) && key !== undefined) {
    const pair = node.items.find((item) => String(item.key) === key);
    if (pair) return (rest.length > 0 ? offsetOf(pair.value, rest) : undefined) ?? offsetOf(pair.key, []);
  }
  if (yaml.isSeq(node) && typeof key === 'number') return offsetOf(node.items[key], rest);
  return yaml.isNode(node) ? node.range?.[0] : undefined;
}
