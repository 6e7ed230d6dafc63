/** An answer up to twice this long is kept whole. */
const KEPT_AT_EACH_END = 4 * 1024 * 1024;

/** Text that arrives in pieces. Of a flood it keeps the start and the end, so that memory stays bounded. */
export class BoundedText {
  #head = '';
  #tail: string[] = [];
  #tailLength = 0;
  #cut = 0;

  /** Whether further text goes to the end, where it may yet be dropped. */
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
