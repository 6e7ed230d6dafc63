/** In characters. Text of up to twice this length is always kept whole. */
const KEPT_AT_EACH_END = 4 * 1024 * 1024;
const BYTES_PER_CHARACTER = 2;

/** Collects streamed text. If there is too much, only the start and the end are kept, so that memory stays bounded. */
export class BoundedText {
  #head = '';
  /**
   * A ring buffer with the latest text after the head. Strings would do too, but V8 frees those that have lived for a
   * while so late that a flood of text would pile up in memory.
   */
  #tail: Buffer | undefined;
  /** How many characters have been written to the ring, including those that have been overwritten since. */
  #written = 0;

  /** True once the start is full. Text that is added from then on may be dropped. */
  get overflowing(): boolean {
    return this.#head.length >= KEPT_AT_EACH_END;
  }

  add(text: string): void {
    if (!this.overflowing) {
      this.#head += text;
      return;
    }
    this.#tail ??= Buffer.alloc(KEPT_AT_EACH_END * BYTES_PER_CHARACTER);
    for (let rest = text; rest !== ''; ) {
      const characters = this.#tail.write(rest, this.#offset, 'utf16le') / BYTES_PER_CHARACTER;
      this.#written += characters;
      rest = rest.slice(characters);
    }
  }

  toString(): string {
    if (!this.#tail) return this.#head.toWellFormed();
    const cut = this.#written - KEPT_AT_EACH_END;
    const mark = cut > 0 ? `\n[… ${cut} characters cut …]\n` : '';
    const older = cut >= 0 ? this.#tail.toString('utf16le', this.#offset) : '';
    const newer = this.#tail.toString('utf16le', 0, this.#offset);
    return (this.#head + mark + older + newer).toWellFormed();
  }

  /** The place in the ring at which the next character goes. */
  get #offset(): number {
    return (this.#written % KEPT_AT_EACH_END) * BYTES_PER_CHARACTER;
  }
}
