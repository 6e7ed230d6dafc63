import { messageOf } from '../../core/errors.ts';
import { at, numberAt, textAt } from './fields.ts';
import type { Link } from './link.ts';

const METHOD_NOT_FOUND = -32601;
const INTERNAL_ERROR = -32603;

export class RpcError extends Error {
  readonly code: number | undefined;

  constructor(error: unknown) {
    super([textAt(error, 'message'), textAt(error, 'data.details')].filter(Boolean).join(': ') || 'an unnamed error');
    this.code = numberAt(error, 'code');
  }
}

export interface RpcHandlers {
  notification(method: string, params: unknown): void;
  /** Resolves to the result, or to `undefined` for a method that errand does not serve. */
  request(method: string, params: unknown): Promise<object | undefined>;
}

/** JSON-RPC over a link. A call that the program never answers never settles: callers watch `link.lost`. */
export class JsonRpc {
  readonly #link: Link;
  readonly #handlers: RpcHandlers;
  readonly #pending = new Map<unknown, (response: unknown) => void>();
  #lastId = 0;

  constructor(link: Link, handlers: RpcHandlers) {
    this.#link = link;
    this.#handlers = handlers;
    link.listen((message) => this.#receive(message));
  }

  async call(method: string, params: object): Promise<unknown> {
    const id = ++this.#lastId;
    this.#send({ id, method, params });
    const response = await new Promise((resolve) => this.#pending.set(id, resolve));
    this.#pending.delete(id);
    if (at(response, 'error')) throw new RpcError(at(response, 'error'));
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
      const result = await this.#handlers.request(method, params);
      this.#send(result ? { id, result } : { id, error: { code: METHOD_NOT_FOUND, message: 'Method not found' } });
    } catch (error) {
      this.#send({ id, error: { code: INTERNAL_ERROR, message: messageOf(error) } });
    }
  }

  #send(message: object): void {
    this.#link.send({ jsonrpc: '2.0', ...message });
  }
}
