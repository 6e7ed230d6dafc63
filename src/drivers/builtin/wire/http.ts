import http, { type Agent, type ClientRequest, type IncomingMessage } from 'node:http';
import { StringDecoder } from 'node:string_decoder';
import { codeOf, messageOf } from '../../../core/errors.ts';
import { isRecord } from '../../../core/json.ts';
import type { Environment } from '../../../core/settings.ts';
import { WireError } from './model.ts';
import { proxyFor } from './proxy.ts';

/** Resolves once a successful response begins. Follows no redirect, which could take the key elsewhere. */
export type Post = (
  url: string,
  options: { headers: Record<string, string>; body: string; signal?: AbortSignal },
) => Promise<IncomingMessage>;

const MAX_RESPONSE_CHARS = 64 * 1024 * 1024;
const MAX_ERROR_CHARS = 64 * 1024;

// `timeout` closes idle connections only. TCP keep-alives find those that died while the machine slept.
const POOL = { keepAlive: true, keepAliveMsecs: 30_000, maxFreeSockets: 4096, timeout: 30_000 };

const agents = new Map<string, Promise<Agent>>();

/** Not `fetch`: it gives up on a server that thinks for five minutes, ignores proxies, and costs more for each chunk. */
export async function openTransport(server: URL, env: Environment): Promise<Post> {
  const secure = server.protocol === 'https:';
  const client = secure ? (await import('node:https')).default : http;
  const proxy = proxyFor(server, env);
  const route = `${server.protocol}${proxy ?? ''}`;
  const pooled = agents.get(route) ?? (proxy ? proxyAgent(proxy, secure) : Promise.resolve(new client.Agent(POOL)));
  agents.set(route, pooled);
  const agent = await pooled;

  return async (url, { headers, body, signal }) => {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = client.request(url, { method: 'POST', agent, headers }, resolve);
      request.on('error', (error) => reject(unreachable(error)));
      if (signal) endOnAbort(request, signal);
      request.end(body);
    });
    if ((response.statusCode ?? 0) >= 300) throw await refusalOf(response);
    return response;
  };
}

/** Feeds a body to `onText`, and resolves when it is over, whole or not: each wire format marks its own end. */
export function readBody(response: IncomingMessage, onText: (text: string) => void): Promise<void> {
  return new Promise((resolve, reject) => {
    let size = 0;
    const decoder = new StringDecoder();
    const take = (bytes: Buffer) => {
      try {
        const text = decoder.write(bytes);
        size += text.length;
        if (size > MAX_RESPONSE_CHARS) throw new WireError('the reply grew past 64 MB', { hopeless: true });
        onText(text);
      } catch (error) {
        reject(error);
        response.destroy();
      }
    };
    // What has already come is taken in one piece, and not chunk by chunk.
    if (response.readableLength > 0) take(response.read());
    response.on('data', take);
    if (response.closed) resolve();
    else response.on('close', resolve);
  });
}

/** The message in an error's JSON, wherever this server puts it. */
export function messageIn(error: unknown): string {
  if (typeof error === 'string') return error;
  if (Array.isArray(error) && error.length > 0) return messageIn(error[0]);
  const inner = isRecord(error) ? (error.message ?? error.error ?? error.detail) : undefined;
  return inner ? messageIn(inner) : JSON.stringify(error);
}

/** Node's own `signal` option does this with a dozen listeners. */
function endOnAbort(request: ClientRequest, signal: AbortSignal): void {
  const abort = () => request.destroy(new Error('aborted', { cause: signal.reason }));
  if (signal.aborted) abort();
  signal.addEventListener('abort', abort);
  request.once('close', () => signal.removeEventListener('abort', abort));
}

async function proxyAgent(proxy: string, secure: boolean): Promise<Agent> {
  if (secure) return new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, POOL);
  return new (await import('http-proxy-agent')).HttpProxyAgent(proxy, POOL);
}

function unreachable(error: Error): WireError {
  const code = codeOf(error) ?? 'network error';
  return new WireError(`no connection (${messageOf(error) || code})`, { code });
}

async function refusalOf(response: IncomingMessage): Promise<WireError> {
  let body = '';
  await readBody(response, (text) => {
    body += text;
    if (body.length > MAX_ERROR_CHARS) response.destroy();
  });
  const details = { status: response.statusCode, headers: response.headers, body };
  try {
    return new WireError(messageIn(JSON.parse(body)), details);
  } catch {
    const isPage = /^\s*(<|$)/.test(body);
    return new WireError(isPage ? (response.statusMessage ?? '') : body, details);
  }
}
