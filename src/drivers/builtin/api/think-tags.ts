const OPEN = '<think>';
const CLOSE = '</think>';

type Sink = (kind: 'text' | 'reasoning', text: string) => void;

/**
 * Separates reasoning from text, for servers that leave a model's reasoning in `<think>` tags at the start of its text.
 * Either tag may arrive in pieces.
 */
export class ThinkTagSplitter {
  readonly #sink: Sink;
  #state: 'start' | 'inside' | 'after' | 'text' = 'start';
  /** Text that is held back because it may be the start of a tag. */
  #held = '';

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  feed(piece: string): void {
    if (this.#state === 'text') this.#pass('text', piece);
    else if (this.#state === 'start') this.#findOpening(this.#held + piece);
    else if (this.#state === 'inside') this.#findClosing(this.#held + piece);
    else if (piece.trim()) this.#enter('text', piece.trimStart());
  }

  end(): void {
    this.#pass(this.#state === 'inside' ? 'reasoning' : 'text', this.#held);
  }

  #findOpening(text: string): void {
    const start = text.trimStart();
    if (start.startsWith(OPEN)) this.#enter('inside', start.slice(OPEN.length));
    else if (OPEN.startsWith(start)) this.#held = text;
    else this.#enter('text', text);
  }

  #findClosing(text: string): void {
    const closing = text.indexOf(CLOSE);
    if (closing >= 0) {
      this.#pass('reasoning', text.slice(0, closing));
      this.#enter('after', text.slice(closing + CLOSE.length));
      return;
    }
    const bracket = text.lastIndexOf('<');
    const certain = bracket >= 0 && CLOSE.startsWith(text.slice(bracket)) ? bracket : text.length;
    this.#pass('reasoning', text.slice(0, certain));
    this.#held = text.slice(certain);
  }

  #enter(state: 'inside' | 'after' | 'text', rest: string): void {
    this.#state = state;
    this.#held = '';
    this.feed(rest);
  }

  #pass(kind: 'text' | 'reasoning', text: string): void {
    if (text) this.#sink(kind, text);
  }
}
