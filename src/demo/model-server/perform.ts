import { randomBytes } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Json } from '../../core/json.ts';
import type { Conversation, Dialect, Reply } from './dialect.ts';
import type { ModelRequest, Step } from './script.ts';

interface Exchange {
  dialect: Dialect;
  conversation: Conversation;
  request: ModelRequest;
  response: ServerResponse;
}

const PING_EVERY_MS = 100;

/** Plays one step of a script to the client. */
export async function perform(step: Step, exchange: Exchange): Promise<void> {
  const { dialect, conversation, response } = exchange;
  if (step.hang === 'headers') return;
  if (step.status) return sendJson(response, step.status, errorOf(step, dialect), step.headers);
  const reply = replyOf(step, conversation.model);
  if (conversation.streaming) return stream(step, reply, exchange);
  if (step.cut) response.destroy();
  else if (step.error) sendJson(response, 500, errorOf(step, dialect));
  else if (!step.hang) sendJson(response, 200, dialect.whole(reply), step.headers);
}

export function sendJson(response: ServerResponse, status: number, body: Json, headers = {}): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

async function stream(step: Step, reply: Reply, exchange: Exchange): Promise<void> {
  const { dialect, request, response } = exchange;
  response.writeHead(200, { 'content-type': 'text/event-stream', ...step.headers }).flushHeaders();
  for (const frame of dialect.stream(reply, request.body)) {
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

function replyOf(step: Step, model: string): Reply {
  const id = randomBytes(6).toString('hex');
  const calls = (step.calls ?? []).map(({ tool, args = {}, id: callId }, index) => ({
    id: callId ?? `call_${id}_${index}`,
    name: tool,
    args: typeof args === 'string' ? args : JSON.stringify(args),
  }));
  const usual = calls.length > 0 ? 'calls' : 'answer';
  return {
    id,
    model,
    think: [step.think ?? []].flat(),
    text: [step.text ?? []].flat().filter(Boolean),
    calls,
    finish: (step.truncated && 'truncated') || (step.filtered && 'filtered') || usual,
    usage: { input: 100, output: 20, cached: 0, ...step.usage },
  };
}
