import { messageOf } from '../../core/errors.ts';
import type { SpillFile, SpillFiles } from './spill.ts';

const MOST_SPILLED = 16_000_000;

/** Collects any amount of text in bounded memory. What exceeds a page goes to a file that `read_file` can page. */
export class BoundedOutput {
  readonly #pageSize: number;
  readonly #spills: SpillFiles;
  #head = '';
  #tail = '';
  #length = 0;
  #spilled = 0;
  #file: SpillFile | undefined;
  #spillError: string | undefined;

  constructor(pageSize: number, spills: SpillFiles) {
    this.#pageSize = pageSize;
    this.#spills = spills;
  }

  /** Await each call before the next: that is what slows a writer down to the disk. */
  async add(text: string): Promise<void> {
    const unspilled = this.#length <= this.#pageSize ? this.#head + text : text;
    this.#length += text.length;
    this.#head += text.slice(0, this.#pageSize - this.#head.length);
    this.#tail = (text.length < this.#pageSize ? this.#tail + text : text).slice(-this.#pageSize);
    if (this.#length > this.#pageSize) await this.#spill(unspilled);
  }

  /** All of the text if it fits a page. Otherwise its start and its end, and where to read the rest. */
  async finish(): Promise<string> {
    if (this.#length <= this.#pageSize) return this.#head;
    await this.#file?.handle.close();
    const half = Math.floor(this.#pageSize / 2);
    const head = this.#head.slice(0, half);
    const note = `[… ${this.#length - 2 * half} characters cut. ${this.#whereIsTheRest(head.split('\n').length)} …]`;
    return `${head}\n${note}\n${this.#tail.slice(-half)}`.toWellFormed();
  }

  async #spill(text: string): Promise<void> {
    if (this.#spillError || this.#spilled >= MOST_SPILLED) return;
    const part = text.slice(0, MOST_SPILLED - this.#spilled);
    try {
      this.#file ??= await this.#spills.create();
      await this.#file.handle.appendFile(part);
      this.#spilled += part.length;
    } catch (error) {
      this.#spillError = messageOf(error);
    }
  }

  #whereIsTheRest(line: number): string {
    if (this.#spillError || !this.#file) return `They could not be saved: ${this.#spillError}`;
    const saved = this.#spilled < this.#length ? `The first ${this.#spilled} characters are` : 'Everything is';
    return `${saved} saved: read_file ${JSON.stringify({ path: this.#file.path, offset: line })}`;
  }
}
