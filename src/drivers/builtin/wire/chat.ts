import { createParser } from 'eventsource-parser';
import type { Endpoint } from '../endpoint.ts';
import { ChatReply } from './chat-reply.ts';
import { chatRequest } from './chat-request.ts';
import { type Post, readBody } from './http.ts';
import { type Model, USER_AGENT } from './model.ts';

/** Time for a server to end its response after its last event, so that the connection can be used again. */
const LINGER_MS = 500;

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

  return async (request) => {
    const body = JSON.stringify(chatRequest(request, endpoint));
    const response = await post(url, { headers, body, signal: request.signal });
    const reply = new ChatReply(request.onDelta);
    let linger: NodeJS.Timeout | undefined;
    const events = createParser({
      onEvent({ data }) {
        if (data === '[DONE]') linger ??= setTimeout(() => response.destroy(), LINGER_MS);
        else if (data) reply.read(data);
      },
    });
    // A server that cannot stream sends the whole completion as one document.
    let document = '';
    const streams = !response.headers['content-type']?.includes('application/json');
    await readBody(response, (text) => {
      if (streams) events.feed(text);
      else document += text;
    }).finally(() => clearTimeout(linger));
    if (document) reply.read(document);
    return reply.finish();
  };
}
