// The AI SDK passes each reply through six web streams and a schema, which costs more CPU than all the rest of a task.
// So the SDK writes every request, but errand reads the ordinary replies itself, inside the `fetch` that it gives the SDK.
// At the first event that is not ordinary, the SDK gets the reply from its start.

import type { IncomingMessage } from 'node:http';
import { createParser } from 'eventsource-parser';
import { joinDeltas } from '../deltas.ts';
import { type Post, readBody } from '../http.ts';
import type { DeltaKind, ModelResponse } from '../model.ts';
import type { OnDelta, ReplyReader } from './reader.ts';

/** How long a server may keep its response open after the last event. Waiting lets the connection be reused. */
const LINGER_MS = 500;

export type OpenReader = (onDelta: OnDelta) => ReplyReader;

/** Serves one call of an SDK model. */
export class Shortcut {
  /** Set if errand has read the reply. `fetch` then rejects, which is the only way to end the SDK's call early. */
  response: ModelResponse | undefined;

  readonly #post: Post;
  readonly #onDelta: OnDelta;
  readonly #deltas = joinDeltas((kind, text) => this.#report(kind, text));
  #reader: ReplyReader | undefined;
  /** How many characters errand's reader has reported that the SDK has not yet read again. */
  #reported = 0;

  /** Without `openReader`, the SDK reads the reply whatever it is. */
  constructor(post: Post, onDelta: OnDelta, openReader: OpenReader | undefined) {
    this.#post = post;
    this.#onDelta = onDelta;
    this.#reader = openReader?.(this.#deltas.add);
  }

  readonly fetch: typeof fetch = async (url, { headers, body, signal } = {}) => {
    // The SDKs give their headers as a plain object, with names in lower case.
    const options = { headers: headers as Record<string, string>, body: String(body), signal: signal ?? undefined };
    return this.#read(await this.#post(String(url), options));
  };

  /** Takes the SDK's deltas, and leaves out those that were reported before it took over. */
  readonly onSdkDelta: OnDelta = (kind, text) => {
    const repeated = kind === 'arguments' ? 0 : Math.min(this.#reported, text.length);
    this.#reported -= repeated;
    if (repeated < text.length) this.#onDelta(kind, text.slice(repeated));
  };

  #report(kind: DeltaKind, text: string): void {
    if (kind !== 'arguments') this.#reported += text.length;
    this.#onDelta(kind, text);
  }

  #read(response: IncomingMessage): Promise<Response> {
    return new Promise((resolve, reject) => {
      let received = '';
      let linger: NodeJS.Timeout | undefined;
      let toSdk: ReadableStreamDefaultController<Uint8Array> | undefined;
      const handOver = () => {
        if (toSdk) return;
        this.#reader = undefined;
        const stream = new ReadableStream<Uint8Array>({
          start(controller) {
            toSdk = controller;
            controller.enqueue(Buffer.from(received));
          },
          cancel: () => void response.destroy(),
        });
        resolve(new Response(stream, { headers: { 'content-type': response.headers['content-type'] ?? '' } }));
      };
      const events = createParser({ onEvent: ({ data }) => this.#reader?.read(JSON.parse(data) as never) });

      const onText = (text: string) => {
        if (toSdk) return toSdk.enqueue(Buffer.from(text));
        received += text;
        this.#tryToRead(() => events.feed(text));
        this.#deltas.flush();
        if (!this.#reader) handOver();
        else if (this.#reader.isOver && !response.complete) linger ??= setTimeout(() => response.destroy(), LINGER_MS);
      };
      const onEnd = () => {
        clearTimeout(linger);
        this.response = this.#tryToRead((reader) => reader.finish());
        if (this.response) return reject(this.response);
        handOver();
        toSdk?.close();
      };
      readBody(response, onText)
        .then(onEnd)
        .catch((error: unknown) => (toSdk ? toSdk.error(error) : reject(error)));
    });
  }

  /** Gives up on errand's reader if `step` throws. */
  #tryToRead<T>(step: (reader: ReplyReader) => T): T | undefined {
    try {
      return this.#reader && step(this.#reader);
    } catch {
      this.#reader = undefined;
      return undefined;
    }
  }
}
