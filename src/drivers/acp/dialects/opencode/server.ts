import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { type AddressInfo, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import type { DriverContext } from '../../../../core/driver.ts';
import { oneLine } from '../../../../core/text.ts';

export const PASSWORD_VARIABLE = 'OPENCODE_SERVER_PASSWORD';
const USER = 'errand';
const HOST = '127.0.0.1';

type ServerContext = Pick<DriverContext, 'folder' | 'env' | 'signal'>;

/**
 * `opencode acp` is a client of an HTTP server in the same process. That server tells what ACP leaves out, such as the
 * rules in force. errand chooses its port, and gives it a password, without which any process could approve a call.
 */
export class OpenCodeServer {
  readonly #context: ServerContext;
  readonly #port: number;
  readonly #password = randomUUID();

  static async prepare(context: ServerContext): Promise<OpenCodeServer> {
    const probe = createServer();
    await once(probe.listen(0, HOST), 'listening');
    const { port } = probe.address() as AddressInfo;
    await once(probe.close(), 'close');
    return new OpenCodeServer(context, port);
  }

  private constructor(context: ServerContext, port: number) {
    this.#context = context;
    this.#port = port;
  }

  get flags(): string[] {
    return [`--hostname=${HOST}`, `--port=${this.#port}`];
  }

  get variables(): Record<string, string> {
    const { env } = this.#context;
    // OpenCode would otherwise send the requests to its own server through the user's proxy.
    const hasProxy = Object.keys(env).some((name) => /^(https?|all)_proxy$/i.test(name));
    const direct = [env.no_proxy ?? env.NO_PROXY, HOST].filter(Boolean).join(',');
    return {
      OPENCODE_SERVER_USERNAME: USER,
      [PASSWORD_VARIABLE]: this.#password,
      ...(hasProxy && { NO_PROXY: direct, no_proxy: direct }),
    };
  }

  async list(path: string): Promise<unknown[]> {
    const list = await this.request(path);
    if (!Array.isArray(list)) throw new Error(`its server's answer to ${path} is not a list`);
    return list;
  }

  /** A GET, or a POST if there is a body. Returns the response's JSON. */
  async request(path: string, body?: object): Promise<unknown> {
    const { folder, signal } = this.#context;
    const url = `http://${HOST}:${this.#port}${path}?directory=${encodeURIComponent(folder)}`;
    const options = { method: body ? 'POST' : 'GET', auth: `${USER}:${this.#password}`, agent: false, signal };
    const sent = request(url, { ...options, headers: { 'content-type': 'application/json' } });
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      sent.on('response', resolve).on('error', reject).end(JSON.stringify(body));
    });
    const answer = await text(response);
    const { statusCode = 0 } = response;
    if (statusCode >= 300) throw new Error(`its server answered ${path} with ${statusCode}: ${oneLine(answer, 200)}`);
    return JSON.parse(answer || 'null');
  }
}
