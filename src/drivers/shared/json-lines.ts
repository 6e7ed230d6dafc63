// Talking to an agent program over its stdin and stdout: JSON lines, and JSON-RPC on top of them.

import type { Readable } from 'node:stream';
import { messageOf } from '../../core/errors.ts';
import { isTextTooDeep, TOO_DEEP } from '../../core/json.ts';
import type { AgentProcess } from './agent-process.ts';
import { at, numberAt, parseObject, textAt } from './fields.ts';

const STRAY_CHARS_KEPT = 1000;

export const MAX_LINE_LENGTH = 64 * 1024 * 1024;
export const LINE_TOO_LONG = 'printed a line longer than the limit of 64 MB a line of agent output';

const METHOD_NOT_FOUND = -32601;
export const INTERNAL_ERROR = -32603;

/** Sends JSON messages to an agent program and receives its messages, one on each line. */
export class JsonLineChannel {
  /** Resolves when no more messages can arrive, with the reason, such as `exited with code 1.` */
  readonly closed: Promise<string>;
  /** The start of the program's output that was not JSON, such as a usage message. */
  strayOutput = '';
  readonly #program: AgentProcess;
  #listener: (message: unknown) => void = () => {};
  #close: (reason: string) => void = () => {};

  constructor(program: AgentProcess) {
    this.#program = program;
    this.closed = new Promise((resolve) => {
      this.#close = resolve;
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

  /** An error that escaped from a stream's handler would crash the runner, and all of its other tasks with it. */
  #safely(handle: () => void): void {
    try {
      handle();
    } catch (error) {
      this.#close(`sent a message that errand could not handle: ${messageOf(error)}.`);
    }
  }

  #receive(line: string): void {
    if (/^\s*\{/.test(line) && isTextTooDeep(line)) throw new Error(`it is ${TOO_DEEP}`);
    const message = parseObject(line);
    if (message) this.#listener(message);
    else if (this.strayOutput.length < STRAY_CHARS_KEPT)
      this.strayOutput += `${line.slice(0, STRAY_CHARS_KEPT)}\n`.toWellFormed();
  }
}

/** Calls `line` for each line of a text stream. If a line is too long, calls `overflow` and stops reading. */
export function readLines(stream: Readable, on: { line(text: string): void; overflow(): void }): void {
  let partial = '';
  stream.on('data', function read(chunk: string) {
    const pieces = chunk.split('\n');
    for (const [index, piece] of pieces.entries()) {
      partial += piece;
      if (partial.length > MAX_LINE_LENGTH) {
        partial = '';
        stream.off('data', read).pause();
        return on.overflow();
      }
      if (index === pieces.length - 1) return;
      const line = partial;
      partial = '';
      on.line(line);
    }
  });
  stream.on('end', () => partial && on.line(partial));
}

export class JsonRpcError extends Error {
  readonly code: number | undefined;

  constructor(error: unknown) {
    super([textAt(error, 'message'), textAt(error, 'data.details')].filter(Boolean).join(': ') || 'an unnamed error');
    this.code = numberAt(error, 'code');
  }
}

export interface RpcHandlers {
  notification(method: string, params: unknown): void;
  /** Resolves to the result, or to `undefined` for a method that errand does not serve. */
  request(method: string, params: unknown, id: unknown): Promise<object | undefined>;
}

/**
 * JSON-RPC over a channel. If the program never answers a call, the call's promise never settles, so callers must also
 * watch `channel.closed`.
 */
export class JsonRpcClient {
  readonly #channel: JsonLineChannel;
  readonly #handlers: RpcHandlers;
  readonly #pending = new Map<unknown, (response: unknown) => void>();
  #lastId = 0;

  constructor(channel: JsonLineChannel, handlers: RpcHandlers) {
    this.#channel = channel;
    this.#handlers = handlers;
    channel.listen((message) => this.#receive(message));
  }

  async call(method: string, params: object): Promise<unknown> {
    const id = ++this.#lastId;
    this.#send({ id, method, params });
    const response = await new Promise((resolve) => this.#pending.set(id, resolve));
    this.#pending.delete(id);
    if (at(response, 'error')) throw new JsonRpcError(at(response, 'error'));
    return at(response, 'result');
  }

  notify(method: string, params?: object): void {
    this.#send({ method, params });
  }

  #receive(message: unknown): void {
    const id = at(message, 'id');
    const method = textAt(message, 'method');
    if (!method) this.#pending.get(id)?.(message);
    else if (id === undefined) this.#handlers.notification(method, at(message, 'params'));
    else void this.#serve(id, method, at(message, 'params'));
  }

  /** Every request gets a response, because the program waits for ever without one. */
  async #serve(id: unknown, method: string, params: unknown): Promise<void> {
    try {
      const result = await this.#handlers.request(method, params, id);
      this.#send(result ? { id, result } : { id, error: { code: METHOD_NOT_FOUND, message: 'Method not found' } });
    } catch (error) {
      this.#send({ id, error: { code: INTERNAL_ERROR, message: messageOf(error) } });
    }
  }

  #send(message: object): void {
    this.#channel.send({ jsonrpc: '2.0', ...message });
  }
}
