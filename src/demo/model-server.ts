// A model server whose responses a script decides. The demo and the tests use it in place of a real provider.

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { messageOf } from '../core/errors.ts';
import type { Json, JsonObject } from '../core/json.ts';
import type { Conversation, Dialect, ModelResponse } from './model-dialect.ts';
import { chat } from './model-dialect.ts';

const BACKLOG = 4096;

const PING_EVERY_MS = 100;

/** Decides what the model does for one request. A string is short for a step with only that text. */
export type Script = (request: ModelRequest) => Step | string | Promise<Step | string>;

/** A request to the model, described in the same terms for every wire format. */
export interface ModelRequest {
  dialect: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: Record<string, unknown>;
  model: string;
  system: string;
  /** All of the user's text before the model's first response. */
  prompt: string;
  /** The user's latest messages that have no response of the model between them. */
  lastPrompt: string;
  /** How many responses the model has already given in this conversation. */
  turn: number;
  tools: string[];
  /** The texts of all tool results so far. */
  results: string[];
  /** Becomes true when the response is over, or the client has hung up. */
  closed: boolean;
  /** How many keep-alives the server has sent in its response to this request. */
  pings?: number;
}

/** What the model does in response to one request. */
export interface Step {
  /** An array is sent one chunk at a time. */
  text?: string | string[];
  think?: string | string[];
  calls?: ScriptedCall[];
  /** The pause before each chunk. */
  everyMs?: number;
  /** Responds with this HTTP error status. `error` is then the message, or the whole body if it is an object. */
  status?: number;
  headers?: Record<string, string>;
  /** If `status` is not set, this error is sent as an event after the text. */
  error?: string | JsonObject;
  /**
   * Never finishes the response. `headers` sends nothing at all, `body` opens the stream and goes silent, and `ping`
   * sends only keep-alives.
   */
  hang?: 'headers' | 'body' | 'ping';
  /** Breaks off after the text. `true` drops the connection, and `clean` ends the response as if it were complete. */
  cut?: boolean | 'clean';
  /** Reports that the response reached the limit of output tokens. */
  truncated?: boolean;
  /** Reports that the content filter ended the response. */
  filtered?: boolean;
  /** The token counts to report. The default is 100 in and 20 out. `input` includes `cached`. */
  usage?: { input?: number; output?: number; cached?: number };
}

interface ScriptedCall {
  tool: string;
  /** A string is sent as it is, so it may be broken JSON. */
  args?: Json;
  id?: string;
}

export interface ModelServer {
  /** The URL has no path, because the server accepts any prefix, such as `/v1`. */
  url: string;
  close(): Promise<void>;
}

interface ModelServerOptions {
  dialects?: Dialect[];
  /** Handles a request that matches no dialect. The default is to respond with 404. */
  otherwise?(path: string, response: ServerResponse): void;
}

// The queue of connections has room for a thousand agents that connect at once.
interface Exchange {
  dialect: Dialect;
  conversation: Conversation;
  request: ModelRequest;
  response: ServerResponse;
}

/** Starts a model server on loopback that does what `script` says. */
export async function startModelServer(script: Script, options: ModelServerOptions = {}): Promise<ModelServer> {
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

async function serve(incoming: IncomingMessage, response: ServerResponse, script: Script, options: ModelServerOptions) {
  const { dialects = [chat], otherwise = (_, to) => sendJson(to, 404, chat.error('No such route', 404)) } = options;
  const bytes = await buffer(incoming);
  const [path = ''] = (incoming.url ?? '').split('?');
  const dialect = dialects.find(({ route }) => route.test(path));
  if (!dialect || incoming.method !== 'POST') return otherwise(path, response);

  const { headers } = incoming;
  const body = JSON.parse(String(headers['content-encoding'] === 'gzip' ? gunzipSync(bytes) : bytes));
  const conversation = dialect.read(body, path);
  const request: ModelRequest = {
    dialect: dialect.name,
    path,
    headers,
    body,
    ...summarizeConversation(conversation),
    closed: false,
  };
  response.on('close', () => {
    request.closed = true;
  });
  const step = await script(request);
  await sendStep(typeof step === 'string' ? { text: step } : step, { dialect, conversation, request, response });
}

function summarizeConversation({ model, tools, messages }: Conversation) {
  const textsOf = (role: string, among = messages) =>
    among.filter((message) => message.role === role).map(({ text }) => text);
  const responseStarts = messages.flatMap(({ role }, index) =>
    role === 'assistant' && messages[index - 1]?.role !== 'assistant' ? [index] : [],
  );
  const lastUser = messages.findLastIndex(({ role }) => role === 'user');
  const responseBefore = responseStarts.findLast((index) => index < lastUser);
  return {
    model,
    tools,
    system: textsOf('system').join('\n'),
    prompt: textsOf('user', messages.slice(0, responseStarts[0])).join('\n'),
    lastPrompt: textsOf('user', messages.slice(responseBefore)).join('\n'),
    turn: responseStarts.length,
    results: textsOf('tool'),
  };
}

/** Sends the client the response that one step of a script describes. */
async function sendStep(step: Step, exchange: Exchange): Promise<void> {
  const { dialect, conversation, response } = exchange;
  if (step.hang === 'headers') return;
  if (step.status) return sendJson(response, step.status, errorOf(step, dialect), step.headers);
  const modelResponse = modelResponseOf(step, conversation.model);
  if (conversation.streaming) return streamStep(step, modelResponse, exchange);
  if (step.cut) response.destroy();
  else if (step.error) sendJson(response, 500, errorOf(step, dialect));
  else if (!step.hang) sendJson(response, 200, dialect.whole(modelResponse), step.headers);
}

export function sendJson(response: ServerResponse, status: number, body: Json, headers = {}): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

async function streamStep(step: Step, modelResponse: ModelResponse, exchange: Exchange): Promise<void> {
  const { dialect, request, response } = exchange;
  response.writeHead(200, { 'content-type': 'text/event-stream', ...step.headers }).flushHeaders();
  for (const frame of dialect.stream(modelResponse, request.body)) {
    if (response.destroyed) return;
    if (typeof frame === 'string') response.write(frame);
    else if (frame.at === 'chunk' && step.everyMs) await sleep(step.everyMs);
    else if (frame.at === 'opened' && step.hang) return hang(step, exchange);
    else if (frame.at === 'text_sent' && (step.cut || step.error)) return breakOff(step, dialect, response);
  }
  response.end();
}

function hang(step: Step, { dialect, request, response }: Exchange): void {
  if (step.hang !== 'ping') return;
  const timer = setInterval(() => {
    response.write(dialect.ping ?? ': ping\n\n');
    request.pings = (request.pings ?? 0) + 1;
  }, PING_EVERY_MS);
  response.on('close', () => clearInterval(timer));
}

function breakOff(step: Step, dialect: Dialect, response: ServerResponse): void {
  if (step.error) response.end(dialect.errorEvent(errorOf(step, dialect)));
  else if (step.cut === 'clean') response.end();
  // Closing only our half of the socket lets the text that is already written arrive.
  else response.write(': cut\n\n', () => response.socket?.end());
}

function errorOf({ error, status = 500 }: Step, dialect: Dialect): Json {
  return typeof error === 'object' ? error : dialect.error(error ?? `Scripted error ${status}`, status);
}

function modelResponseOf(step: Step, model: string): ModelResponse {
  const id = randomBytes(6).toString('hex');
  const calls = (step.calls ?? []).map(({ tool, args = {}, id: callId }, index) => ({
    id: callId ?? `call_${id}_${index}`,
    name: tool,
    args: typeof args === 'string' ? args : JSON.stringify(args),
  }));
  return {
    id,
    model,
    think: [step.think ?? []].flat(),
    text: [step.text ?? []].flat().filter(Boolean),
    calls,
    finish: finishOf(step),
    usage: { input: 100, output: 20, cached: 0, ...step.usage },
  };
}

function finishOf({ truncated, filtered, calls }: Step): ModelResponse['finish'] {
  if (truncated) return 'truncated';
  if (filtered) return 'filtered';
  return calls?.length ? 'calls' : 'answer';
}
