import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { messageOf } from '../../core/errors.ts';
import { chat } from './chat.ts';
import type { Conversation, Dialect } from './dialect.ts';
import { perform, sendJson } from './perform.ts';
import type { ModelRequest, Script } from './script.ts';

export interface ModelServer {
  /** Has no path: any prefix, such as `/v1`, is served. */
  url: string;
  close(): Promise<void>;
}

interface Options {
  dialects?: Dialect[];
  /** Answers a request that is for no dialect. The default is a 404. */
  otherwise?(path: string, response: ServerResponse): void;
}

// Room for a thousand agents that connect at once.
const BACKLOG = 4096;

/** A model server on loopback that does what `script` says. */
export async function startModelServer(script: Script, options: Options = {}): Promise<ModelServer> {
  const server = createServer({ requestTimeout: 0, keepAliveTimeout: 60_000 }, (incoming, response) => {
    serve(incoming, response, script, options).catch((error: unknown) => {
      if (response.headersSent) response.destroy();
      else sendJson(response, 400, chat.error(`The scripted model failed: ${messageOf(error)}`, 400));
    });
  });
  await once(server.listen({ host: '127.0.0.1', port: 0, backlog: BACKLOG }), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

async function serve(incoming: IncomingMessage, response: ServerResponse, script: Script, options: Options) {
  const { dialects = [chat], otherwise = (_, to) => sendJson(to, 404, chat.error('No such route', 404)) } = options;
  const bytes = await buffer(incoming);
  const [path = ''] = (incoming.url ?? '').split('?');
  const dialect = dialects.find(({ route }) => route.test(path));
  if (!dialect || incoming.method !== 'POST') return otherwise(path, response);

  const { headers } = incoming;
  const body = JSON.parse(String(headers['content-encoding'] === 'gzip' ? gunzipSync(bytes) : bytes));
  const conversation = dialect.read(body, path);
  const request: ModelRequest = { dialect: dialect.name, path, headers, body, ...digest(conversation), closed: false };
  response.on('close', () => {
    request.closed = true;
  });
  const step = await script(request);
  await perform(typeof step === 'string' ? { text: step } : step, { dialect, conversation, request, response });
}

function digest({ model, tools, messages }: Conversation) {
  const textsOf = (role: string, among = messages) => among.filter((one) => one.role === role).map(({ text }) => text);
  const replies = messages.flatMap(({ role }, index) =>
    role === 'assistant' && messages[index - 1]?.role !== 'assistant' ? [index] : [],
  );
  const lastUser = messages.findLastIndex(({ role }) => role === 'user');
  const replyBefore = replies.findLast((index) => index < lastUser);
  return {
    model,
    tools,
    system: textsOf('system').join('\n'),
    prompt: textsOf('user', messages.slice(0, replies[0])).join('\n'),
    lastPrompt: textsOf('user', messages.slice(replyBefore)).join('\n'),
    turn: replies.length,
    results: textsOf('tool'),
  };
}
