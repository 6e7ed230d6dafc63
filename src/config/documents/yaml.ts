import * as yaml from 'yaml';
import { messageOf } from '../../core/errors.ts';
import { type Document, type Path, SyntaxProblem } from './document.ts';

const QUOTE_IT = 'Put text that holds ": " in quotes, and check the indentation.';
const ADVICE: Partial<Record<yaml.ErrorCode, string>> = {
  BLOCK_AS_IMPLICIT_KEY: QUOTE_IT,
  MULTILINE_IMPLICIT_KEY: QUOTE_IT,
  BAD_SCALAR_START: 'Put the text in quotes.',
  BAD_DQ_ESCAPE: 'Use single quotes around text with backslashes.',
  TAB_AS_INDENT: 'Indent with spaces.',
  TAG_RESOLVE_FAILED: 'Put text that starts with "!" in quotes.',
};

export function parseYaml(text: string): Document[] {
  const lines = new yaml.LineCounter();
  const lineAt = (offset: number) => lines.linePos(offset).line;
  return yaml
    .parseAllDocuments(text, { lineCounter: lines, prettyErrors: false, merge: true, logLevel: 'error' })
    .map((document) => ({
      value: contentOf(document, text, lineAt),
      lineOf: (path: Path) => lineAt(offsetOf(document.contents, path) ?? document.range[0]),
    }))
    .filter(({ value }) => value !== null);
}

function contentOf(document: yaml.Document.Parsed, text: string, lineAt: (offset: number) => number): unknown {
  // An unknown tag is only a warning to YAML, but it drops a word: `verify: ! grep -q TODO a.ts`.
  const problem = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
  if (problem) throw new SyntaxProblem(lineAt(problem.pos[0]), describe(problem, text));
  try {
    yaml.visit(document, {
      Pair: (_, { key }) => (/^output.?schema$/i.test(String(key)) ? yaml.visit.SKIP : undefined),
      Scalar: (_, scalar) => keepAsTyped(scalar, lineAt),
      Alias(_, alias, around) {
        const target = alias.resolve(document);
        if (target && !around.includes(target)) return;
        const advice = 'names no finished anchor. Put text that starts with "*" in quotes.';
        throw new SyntaxProblem(lineAt(alias.range?.[0] ?? 0), `*${alias.source} ${advice}`);
      },
    });
    return document.toJS({ maxAliasCount: 20_000 });
  } catch (error) {
    throw error instanceof SyntaxProblem ? error : new SyntaxProblem(lineAt(document.range[0]), messageOf(error));
  }
}

/** Each field's reader knows its type, so YAML must not guess: `name: 1.10` is not 1.1. */
function keepAsTyped(scalar: yaml.Scalar, lineAt: (offset: number) => number): void {
  if (scalar.tag === '!') throw new SyntaxProblem(lineAt(scalar.range?.[0] ?? 0), `${ADVICE.TAG_RESOLVE_FAILED}`);
  if (typeof scalar.value === 'number' || typeof scalar.value === 'boolean') scalar.value = scalar.source;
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
