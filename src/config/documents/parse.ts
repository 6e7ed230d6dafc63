import { ErrandError, type ErrorCode } from '../../core/errors.ts';
import { MAX_NESTING, TOO_DEEP } from '../../core/json.ts';
import { oneLine } from '../../core/text.ts';
import { requireBatchSize } from '../limits.ts';
import { type Document, DocumentSyntaxError, type Path } from './document.ts';

const MAX_VALUES = 2_000_000;
const SPACE_OR_COMMENT = /\s+|(?:\/\/|#)[^\n]*|\/\*[\s\S]*?\*\//y;
const LITERAL = /(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)(?![\w.])/y;

/**
 * Parses JSON, JSON Lines or YAML. The file's extension decides the format, or else the text's first character does.
 */
export async function parseDocuments(saved: string, name: string, code: ErrorCode): Promise<Document[]> {
  const text = withoutFence(saved);
  try {
    if (isJson(text, name)) return parseJson(text);
    const { parseYaml } = await import('./yaml.ts');
    return parseYaml(text);
  } catch (error) {
    if (error instanceof DocumentSyntaxError)
      throw new ErrandError(code, `${name}, line ${error.line}: ${error.message}`);
    throw error;
  }
}

/**
 * Removes the code fence around a file that was pasted from a chat or written by a model. Line numbers stay the same.
 */
function withoutFence(text: string): string {
  const opening = /^(\s*)```[\w-]* *\n/.exec(text);
  const body = text.trimEnd();
  return opening && body.endsWith('\n```') ? `${opening[1]}\n${body.slice(opening[0].length, -3)}` : text;
}

function isJson(text: string, name: string): boolean {
  if (/\.ya?ml$/i.test(name)) return false;
  return /\.(json[lc]?|ndjson)$/i.test(name) || startsLikeJson(text);
}

/**
 * Reads any number of JSON values, with comments and trailing commas. Unlike `JSON.parse`, it refuses a repeated key
 * and remembers the line of every value.
 */
export function parseJson(text: string): Document[] {
  return new JsonParser(text).documents();
}

function startsLikeJson(text: string): boolean {
  return /[[{]/.test(text.charAt(skipSpaceAndComments(text, 0)));
}

/** A parsed value with its offset in the text, and a node for each value inside it. */
interface JsonNode {
  value: unknown;
  offset: number;
  children?: Map<string | number, JsonNode>;
}

class JsonParser {
  readonly #text: string;
  #offset = 0;
  #values = 0;

  constructor(text: string) {
    this.#text = text;
  }

  documents(): Document[] {
    const documents: Document[] = [];
    while (this.#peek() !== '') {
      const root = this.#value(0);
      documents.push({ value: root.value, lineOf: (path) => this.#lineAt(nodeAt(root, path).offset) });
      requireBatchSize(documents.length);
      this.#take(',');
    }
    return documents;
  }

  #value(depth: number): JsonNode {
    if (++this.#values > MAX_VALUES) this.#fail('there are more than two million values by here.');
    const first = this.#peek();
    const offset = this.#offset;
    if (depth >= MAX_NESTING && (first === '{' || first === '[')) this.#fail(`values are ${TOO_DEEP}.`);
    if (this.#take('{')) return { offset, ...this.#object(depth) };
    if (this.#take('[')) return { offset, ...this.#array(depth) };
    return { offset, value: first === '"' ? this.#string() : this.#literal() };
  }

  #object(depth: number): Omit<JsonNode, 'offset'> {
    const children = new Map<string, JsonNode>();
    this.#items('}', () => {
      if (this.#peek() !== '"') this.#expected('a key in double quotes');
      const offset = this.#offset;
      const key = this.#string();
      if (children.has(key)) this.#fail(`the key "${oneLine(key, 40)}" appears twice. Keep one.`);
      if (!this.#take(':')) this.#expected('":" after the key');
      children.set(key, { ...this.#value(depth + 1), offset });
    });
    return { children, value: Object.fromEntries([...children].map(([key, node]) => [key, node.value])) };
  }

  #array(depth: number): Omit<JsonNode, 'offset'> {
    const children = new Map<number, JsonNode>();
    this.#items(']', () => {
      children.set(children.size, this.#value(depth + 1));
      // A list this near the top is the batch of tasks. A batch that is too large is refused before it is read to its
      // end.
      if (depth <= 1) requireBatchSize(children.size);
    });
    return { children, value: [...children.values()].map((node) => node.value) };
  }

  #items(closer: string, readItem: () => void): void {
    while (!this.#take(closer)) {
      readItem();
      if (!this.#take(',') && this.#peek() !== closer) this.#expected(`"," or "${closer}"`);
    }
  }

  #string(): string {
    const start = this.#offset;
    let end = start + 1;
    while (end < this.#text.length && this.#text[end] !== '"') end += this.#text[end] === '\\' ? 2 : 1;
    const quoted = this.#text.slice(start, end + 1);
    if (end >= this.#text.length || quoted.includes('\n')) {
      this.#fail('this text has no closing quote on its line. Write a line break inside text as \\n.');
    }
    try {
      const value: string = JSON.parse(quoted.replaceAll('\t', '\\t'));
      this.#offset = end + 1;
      return value;
    } catch {
      return this.#fail('this text has a control character or a bad escape. Write a backslash as \\\\.');
    }
  }

  #literal(): unknown {
    LITERAL.lastIndex = this.#offset;
    const [literal] = LITERAL.exec(this.#text) ?? this.#expected('a value, with text in straight double quotes');
    this.#offset += literal.length;
    return JSON.parse(literal);
  }

  /** Skips white space and comments, and returns the next character, or '' at the end of the text. */
  #peek(): string {
    this.#offset = skipSpaceAndComments(this.#text, this.#offset);
    return this.#text.charAt(this.#offset);
  }

  #take(character: string): boolean {
    if (this.#peek() !== character) return false;
    this.#offset += 1;
    return true;
  }

  #expected(what: string): never {
    const [rest = ''] = this.#text.slice(this.#offset, this.#offset + 40).split('\n');
    this.#fail(`expected ${what}, but ${rest ? `found: ${oneLine(rest, 30)}` : 'the JSON ends here.'}`);
  }

  #fail(problem: string): never {
    throw new DocumentSyntaxError(this.#lineAt(Math.min(this.#offset, this.#text.trimEnd().length)), problem);
  }

  #lineAt(offset: number): number {
    return this.#text.slice(0, offset).split('\n').length;
  }
}

function skipSpaceAndComments(text: string, start: number): number {
  let end = start;
  for (SPACE_OR_COMMENT.lastIndex = start; SPACE_OR_COMMENT.test(text); ) end = SPACE_OR_COMMENT.lastIndex;
  return end;
}

function nodeAt(node: JsonNode, [key, ...rest]: Path): JsonNode {
  const child = key === undefined ? undefined : node.children?.get(key);
  return child ? nodeAt(child, rest) : node;
}
