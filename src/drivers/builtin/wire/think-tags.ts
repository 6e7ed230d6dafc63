const OPEN = '<think>';
const CLOSE = '</think>';

type Sink = (kind: 'text' | 'reasoning', text: string) => void;

/** Some servers leave a model's reasoning at the start of its text, in tags. Either tag may arrive in pieces. */
export class ThinkTags {
  readonly #sink: Sink;
  #place: 'start' | 'inside' | 'after' | 'text' = 'start';
  /** What may yet turn out to be a tag. */
  #held = '';

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  feed(piece: string): void {
    if (this.#place === 'text') this.#pass('text', piece);
    else if (this.#place === 'start') this.#findOpening(this.#held + piece);
    else if (this.#place === 'inside') this.#findClosing(this.#held + piece);
    else if (piece.trim()) this.#enter('text', piece.trimStart());
  }

  end(): void {
    this.#pass(this.#place === 'inside' ? 'reasoning' : 'text', this.#held);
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

  #enter(place: 'inside' | 'after' | 'text', rest: string): void {
    this.#place = place;
    this.#held = '';
    this.feed(rest);
  }

  #pass(kind: 'text' | 'reasoning', text: string): void {
    if (text) this.#sink(kind, text);
  }
}
