import { oneLine } from '../../core/text.ts';
import { requireBatchSize } from '../limits.ts';
import { type Document, type Path, SyntaxProblem } from './document.ts';

const MAX_NESTING = 100;
const MAX_VALUES = 2_000_000;
const FILLER = /\s+|(?:\/\/|#)[^\n]*|\/\*[\s\S]*?\*\//y;
const LITERAL = /(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)(?![\w.])/y;

/**
 * Reads any number of JSON values, with comments and trailing commas. Unlike `JSON.parse`, it refuses a repeated key
 * and remembers the line of every value.
 */
export function parseJson(text: string): Document[] {
  return new JsonParser(text).documents();
}

export function startsLikeJson(text: string): boolean {
  return /[[{]/.test(text.charAt(endOfFiller(text, 0)));
}

/** A value, where it starts, and the same for what it holds. */
interface Node {
  value: unknown;
  offset: number;
  children?: Map<string | number, Node>;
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

  #value(depth: number): Node {
    if (depth > MAX_NESTING) this.#fail(`values are nested more than ${MAX_NESTING} deep.`);
    if (++this.#values > MAX_VALUES) this.#fail('there are more than two million values by here.');
    const first = this.#peek();
    const offset = this.#offset;
    if (this.#take('{')) return { offset, ...this.#object(depth) };
    if (this.#take('[')) return { offset, ...this.#array(depth) };
    return { offset, value: first === '"' ? this.#string() : this.#literal() };
  }

  #object(depth: number): Omit<Node, 'offset'> {
    const children = new Map<string, Node>();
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

  #array(depth: number): Omit<Node, 'offset'> {
    const children = new Map<number, Node>();
    this.#items(']', () => {
      children.set(children.size, this.#value(depth + 1));
      // A list this near the top is the batch, and one that is too long need not be read to its end.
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

  /** The next character that means something, or '' at the end. */
  #peek(): string {
    this.#offset = endOfFiller(this.#text, this.#offset);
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
    throw new SyntaxProblem(this.#lineAt(Math.min(this.#offset, this.#text.trimEnd().length)), problem);
  }

  #lineAt(offset: number): number {
    return this.#text.slice(0, offset).split('\n').length;
  }
}

function endOfFiller(text: string, start: number): number {
  let end = start;
  for (FILLER.lastIndex = start; FILLER.test(text); ) end = FILLER.lastIndex;
  return end;
}

function nodeAt(node: Node, [key, ...rest]: Path): Node {
  const child = key === undefined ? undefined : node.children?.get(key);
  return child ? nodeAt(child, rest) : node;
}
