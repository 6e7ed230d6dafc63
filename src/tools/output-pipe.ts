import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { Socket } from 'node:net';
import { StringDecoder } from 'node:string_decoder';

/** A command can write where the pipe is, so a link that it has put in the pipe's place must not be followed. */
const OPEN_FLAGS = constants.O_NONBLOCK | constants.O_NOFOLLOW;
const READ_BYTES = 64 * 1024;
/** No pipe holds more than this many reads. Anything further comes from a background job that is still writing. */
const MOST_FINAL_READS = 17;

/**
 * A named pipe that carries the output of one command. The command's background jobs go on writing to it, so their
 * output never mixes with that of a later command.
 */
export class OutputPipe {
  readonly #reader: number;
  readonly #socket: Socket;
  readonly #decoder = new StringDecoder();
  /** A pipe with no writer reads as ended, so errand is a writer itself until the command is over. */
  #writer: number | undefined;

  /** Undefined if there is no named pipe at `path`. `onOutput` is called whenever `read` may have something new. */
  static open(path: string, onOutput: () => void): OutputPipe | undefined {
    let reader: number | undefined;
    try {
      reader = openSync(path, constants.O_RDONLY | OPEN_FLAGS);
      if (fstatSync(reader).isFIFO())
        return new OutputPipe(reader, openSync(path, constants.O_WRONLY | OPEN_FLAGS), onOutput);
    } catch {
      // The caller makes a new pipe, or does without one.
    }
    if (reader !== undefined) closeSync(reader);
    return undefined;
  }

  private constructor(reader: number, writer: number, onOutput: () => void) {
    this.#reader = reader;
    this.#writer = writer;
    this.#socket = new Socket({ fd: reader, writable: false }).on('readable', onOutput).on('error', () => {});
  }

  /** False once every process has let go of the pipe. */
  get isOpen(): boolean {
    return !this.#socket.destroyed;
  }

  /** The output that has arrived since the last call. */
  read(): string {
    const bytes: Buffer | null = this.#socket.read();
    return bytes ? this.#decoder.write(bytes) : '';
  }

  /** Returns the rest of the output of a command that has ended. The pipe stays open only if a background job has it. */
  finish(): string {
    this.#closeWriter();
    let text = this.read();
    const buffer = Buffer.allocUnsafe(READ_BYTES);
    try {
      for (let reads = 0; reads < MOST_FINAL_READS && this.isOpen; reads++) {
        const size = readSync(this.#reader, buffer);
        text += size > 0 ? this.#decoder.write(buffer.subarray(0, size)) : this.#decoder.end();
        if (size === 0) this.close();
      }
    } catch {
      // EAGAIN: the pipe is empty, and it still has a writer.
    }
    return text;
  }

  close(): void {
    this.#closeWriter();
    this.#socket.destroy();
  }

  #closeWriter(): void {
    if (this.#writer !== undefined) closeSync(this.#writer);
    this.#writer = undefined;
  }
}
