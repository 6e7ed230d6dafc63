import { open } from 'node:fs/promises';
import { StringDecoder } from 'node:string_decoder';
import { parseObject } from './fields.ts';

const CHUNK_BYTES = 256 * 1024;
/** A longer entry is not parsed, so that checking for a sign of life never takes much memory. */
const LONGEST_ENTRY = 8 * 1024 * 1024;

/**
 * Follows the JSON Lines file in which a program records one conversation. Each `read` continues where the last one
 * ended.
 */
export class TranscriptFileReader {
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

  /** Passes each new entry to `onEntry`. Never rejects: a file that does not exist yet has no entries. */
  read(): Promise<void> {
    this.#reading = this.#reading.then(() => this.#catchUp()).catch(() => {});
    return this.#reading;
  }

  async #catchUp(): Promise<void> {
    this.#path ??= await this.#locate();
    if (!this.#path) return;
    const file = await open(this.#path);
    try {
      const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
      const { size } = await file.stat();
      while (this.#offset < size) {
        const { bytesRead } = await file.read(buffer, 0, CHUNK_BYTES, this.#offset);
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
    const continued = this.#partial.length > LONGEST_ENTRY ? this.#partial : this.#partial + first;
    const lines = [continued, ...rest];
    this.#partial = lines.pop() ?? '';
    for (const line of lines) this.#onEntry(parseObject(line));
  }
}

/**
 * Makes a session's `transcriptSize`. It counts only the entries that show real work, because a stuck program writes
 * its retries to the transcript too.
 */
export function countWork(
  locate: () => Promise<string | undefined>,
  isWork: (entry: unknown) => boolean,
): () => Promise<number> {
  let count = 0;
  const file = new TranscriptFileReader(locate, (entry) => {
    if (isWork(entry)) count++;
  });
  return () => file.read().then(() => count);
}
