/** In characters. Text of up to twice this length is always kept whole. */
const KEPT_AT_EACH_END = 4 * 1024 * 1024;

/** Collects streamed text. If there is too much, only the start and the end are kept, so that memory stays bounded. */
export class BoundedText {
  #head = '';
  #tail: string[] = [];
  #tailLength = 0;
  #cut = 0;

  /** True once the start is full. Text that is added from then on may be dropped. */
  get overflowing(): boolean {
    return this.#head.length >= KEPT_AT_EACH_END;
  }

  add(text: string): void {
    if (!this.overflowing) {
      this.#head += text;
      return;
    }
    this.#tail.push(text);
    this.#tailLength += text.length;
    if (this.#tailLength < 2 * KEPT_AT_EACH_END) return;
    this.#cut += this.#tailLength - KEPT_AT_EACH_END;
    this.#tail = [this.#tail.join('').slice(-KEPT_AT_EACH_END)];
    this.#tailLength = KEPT_AT_EACH_END;
  }

  toString(): string {
    const mark = this.#cut > 0 ? `\n[… ${this.#cut} characters cut …]\n` : '';
    return (this.#head + mark + this.#tail.join('')).toWellFormed();
  }
}
