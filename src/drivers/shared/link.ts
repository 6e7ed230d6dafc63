import { messageOf } from '../../core/errors.ts';
import type { AgentProcess } from './agent-process.ts';
import { parseObject } from './fields.ts';
import { LINE_TOO_LONG, readLines } from './lines.ts';

const STRAY_KEPT = 1000;

/** JSON lines to and from an agent program. */
export class Link {
  /** Resolves when the program can be heard no more, with what became of it. */
  readonly lost: Promise<string>;
  /** The start of what it printed that was not JSON, such as its usage. */
  stray = '';
  readonly #program: AgentProcess;
  #listener: (message: unknown) => void = () => {};
  #lose: (fate: string) => void = () => {};

  constructor(program: AgentProcess) {
    this.#program = program;
    this.lost = new Promise((resolve) => {
      this.#lose = resolve;
      readLines(program.child.stdout, {
        line: (line) => this.#safely(() => this.#receive(line)),
        overflow: () => resolve(`${LINE_TOO_LONG}.`),
      });
      void program.exited.then((exit) => resolve(program.describe(exit)));
    });
  }

  listen(listener: (message: unknown) => void): void {
    this.#listener = listener;
  }

  send(message: object): void {
    const { stdin } = this.#program.child;
    if (stdin.writable) this.#safely(() => stdin.write(`${JSON.stringify(message)}\n`));
  }

  /** Thrown from a stream's handler, an error would end the runner and all its other tasks. */
  #safely(handle: () => void): void {
    try {
      handle();
    } catch (error) {
      this.#lose(`sent a message that errand could not handle: ${messageOf(error)}.`);
    }
  }

  #receive(line: string): void {
    const message = parseObject(line);
    if (message) this.#listener(message);
    else if (this.stray.length < STRAY_KEPT) this.stray += `${line.slice(0, STRAY_KEPT)}\n`.toWellFormed();
  }
}
