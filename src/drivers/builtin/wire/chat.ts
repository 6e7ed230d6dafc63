import type { IncomingMessage } from 'node:http';
import { createParser } from 'eventsource-parser';
import type { Endpoint } from '../endpoint.ts';
import { ChatReply } from './chat-reply.ts';
import { chatRequest } from './chat-request.ts';
import { type Post, readBody } from './http.ts';
import { type Model, type Reply, USER_AGENT, WireError } from './model.ts';

/** Time for a server to end its response after the reply's end, so that the connection can be used again. */
const LINGER_MS = { nothing: 500, usage: 3000 };

/**
 * OpenAI's chat completions, for OpenRouter, Ollama and every compatible server.
 * It is read without the AI SDK, whose checks and streams cost several times more for each token.
 */
export function chatModel(endpoint: Endpoint, post: Post): Model {
  const url = `${endpoint.url}/chat/completions`;
  const headers = {
    'content-type': 'application/json',
    'user-agent': USER_AGENT,
    ...(endpoint.key && { authorization: `Bearer ${endpoint.key}` }),
  };
  let streamOptions: object | undefined = { include_usage: true };

  function retryWithoutOptions(error: unknown): never {
    if (!(streamOptions && error instanceof WireError && rejectsOptions(error))) throw error;
    streamOptions = undefined;
    throw new WireError('the server does not take stream_options');
  }

  return async (request) => {
    const body = JSON.stringify({ ...chatRequest(request, endpoint), stream: true, stream_options: streamOptions });
    const response = await post(url, { headers, body, signal: request.signal }).catch(retryWithoutOptions);
    return readReply(response, new ChatReply(request.onDelta));
  };
}

function rejectsOptions({ details: { status, body = '' } }: WireError): boolean {
  return (status === 400 || status === 422) && /stream_options|include_usage/.test(body);
}

/** Servers mislabel what they send, so a body is a stream if it has events, and else one document. */
async function readReply(response: IncomingMessage, reply: ChatReply): Promise<Reply> {
  let document: string | undefined = '';
  let linger: NodeJS.Timeout | undefined;
  const events = createParser({
    onEvent({ data, event }) {
      if (!data) return;
      document = undefined;
      reply.read(data, event);
      if (reply.awaits === 'content') return;
      clearTimeout(linger);
      linger = setTimeout(() => response.destroy(), LINGER_MS[reply.awaits]);
    },
  });
  try {
    await readBody(response, (text) => {
      if (document !== undefined) document += text;
      events.feed(text);
    });
    // The last event may lack its blank line.
    if (response.complete) events.feed('\n\n');
  } finally {
    clearTimeout(linger);
  }
  const withoutComments = response.complete && document?.replace(/^:.*$/gm, '').trim();
  if (withoutComments) reply.readDocument(withoutComments);
  return reply.finish();
}
