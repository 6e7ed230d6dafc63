import { open } from 'node:fs/promises';
import { StringDecoder } from 'node:string_decoder';
import { parseObject } from './fields.ts';

const CHUNK = 256 * 1024;
/** An entry longer than this is not parsed, so that a probe never takes much memory. */
const LONGEST_ENTRY = 8 * 1024 * 1024;

/** Follows a JSON Lines file that a program keeps of one conversation. Each `read` goes on where the last ended. */
export class TranscriptFile {
  readonly #locate: () => Promise<string | undefined>;
  readonly #onEntry: (entry: unknown) => void;
  readonly #decoder = new StringDecoder();
  #path: string | undefined;
  #offset = 0;
  #partial = '';
  #reading = Promise.resolve();

  constructor(locate: () => Promise<string | undefined>, onEntry: (entry: unknown) => void) {
    this.#locate = locate;
    this.#onEntry = onEntry;
  }

  /** Never rejects: a file that is not there yet has no entries. */
  read(): Promise<void> {
    this.#reading = this.#reading.then(() => this.#catchUp()).catch(() => {});
    return this.#reading;
  }

  async #catchUp(): Promise<void> {
    this.#path ??= await this.#locate();
    if (!this.#path) return;
    const file = await open(this.#path);
    try {
      const buffer = Buffer.allocUnsafe(CHUNK);
      const { size } = await file.stat();
      while (this.#offset < size) {
        const { bytesRead } = await file.read(buffer, 0, CHUNK, this.#offset);
        if (bytesRead === 0) break;
        this.#offset += bytesRead;
        this.#take(this.#decoder.write(buffer.subarray(0, bytesRead)));
      }
    } finally {
      await file.close();
    }
  }

  #take(text: string): void {
    const [first = '', ...rest] = text.split('\n');
    const lines = [this.#partial.length > LONGEST_ENTRY ? this.#partial : this.#partial + first, ...rest];
    this.#partial = lines.pop() ?? '';
    for (const line of lines) this.#onEntry(parseObject(line));
  }
}

/** A `transcriptSize` that counts the entries which are real work, since retries are written there too. */
export function countWork(
  locate: () => Promise<string | undefined>,
  isWork: (entry: unknown) => boolean,
): () => Promise<number> {
  let count = 0;
  const file = new TranscriptFile(locate, (entry) => {
    if (isWork(entry)) count++;
  });
  return () => file.read().then(() => count);
}
