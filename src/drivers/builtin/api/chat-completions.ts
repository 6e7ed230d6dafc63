import type { IncomingMessage } from 'node:http';
import { createParser } from 'eventsource-parser';
import type { JsonObject } from '../../../core/json.ts';
import { dataUrlOf } from '../../shared/images.ts';
import { callsOf, type Message, type Part, textOf } from '../conversation.ts';
import type { Endpoint } from '../providers.ts';
import { ChatResponseReader } from './chat-response.ts';
import { joinDeltas } from './deltas.ts';
import { type Post, readBody } from './http.ts';
import {
  type ImageReader,
  type Model,
  type ModelRequest,
  ModelRequestError,
  type ModelResponse,
  USER_AGENT,
} from './model.ts';

/**
 * How long a server may keep its response open after the content has ended. Waiting lets the connection be reused. The
 * wait is longer if the usage has yet to arrive.
 */
const LINGER_MS = { nothing: 500, usage: 3000 };

/**
 * A model behind OpenAI's chat completions API, which OpenRouter, Ollama and every compatible server speak. This does
 * not use the AI SDK, whose checks and streams cost several times more CPU for each token.
 */
export function chatModel(endpoint: Endpoint, post: Post, readImage: ImageReader): Model {
  const url = `${endpoint.url}/chat/completions`;
  const headers = {
    'content-type': 'application/json',
    'user-agent': USER_AGENT,
    ...(endpoint.key && { authorization: `Bearer ${endpoint.key}` }),
  };
  let streamOptions: object | undefined = { include_usage: true };

  /** Some servers refuse `stream_options`. This drops it, and turns the refusal into an error that is retried. */
  function retryWithoutOptions(error: unknown): never {
    if (!(streamOptions && error instanceof ModelRequestError && rejectsOptions(error))) throw error;
    streamOptions = undefined;
    throw new ModelRequestError('the server does not take stream_options');
  }

  return async (request) => {
    const fields = JSON.stringify({ ...chatFields(request, endpoint), stream: true, stream_options: streamOptions });
    const body = `${fields.slice(0, -1)},"messages":[${messagesJson(request, endpoint, readImage)}]}`;
    const response = await post(url, { headers, body, signal: request.signal }).catch(retryWithoutOptions);
    return readResponse(response, request.onDelta);
  };
}

function rejectsOptions({ details: { status, body = '' } }: ModelRequestError): boolean {
  return (status === 400 || status === 422) && /stream_options|include_usage/.test(body);
}

/** Servers send wrong content types, so a body counts as a stream if it has any events, and otherwise as one document. */
async function readResponse(response: IncomingMessage, onDelta: ModelRequest['onDelta']): Promise<ModelResponse> {
  const deltas = joinDeltas(onDelta);
  const reader = new ChatResponseReader(deltas.add);
  let document: string | undefined = '';
  let linger: NodeJS.Timeout | undefined;
  const events = createParser({
    onEvent({ data, event }) {
      if (!data) return;
      document = undefined;
      reader.read(data, event);
      if (reader.awaits === 'content') return;
      clearTimeout(linger);
      linger = setTimeout(() => response.destroy(), LINGER_MS[reader.awaits]);
    },
  });
  try {
    await readBody(response, (text) => {
      if (document !== undefined) document += text;
      events.feed(text);
      deltas.flush();
    });
    if (response.complete) {
      // The last event may lack its blank line.
      events.feed('\n\n');
      const withoutComments = document?.replace(/^:.*$/gm, '').trim();
      if (withoutComments) reader.readDocument(withoutComments);
    }
    return reader.finish();
  } finally {
    clearTimeout(linger);
    deltas.flush();
  }
}

/** All of a request but its messages. */
function chatFields({ tools, mayCall = true, search, effort }: ModelRequest, endpoint: Endpoint): JsonObject {
  const functions = tools.map(({ name, description, inputSchema }) => ({
    type: 'function',
    function: { name, description, parameters: inputSchema },
  }));
  // Ollama ignores `tool_choice`, so only leaving the tools out keeps its models from calling them.
  const sendsTools = functions.length > 0 && (mayCall || endpoint.provider !== 'ollama');
  return {
    model: endpoint.modelId,
    tools: sendsTools ? functions : undefined,
    tool_choice: sendsTools && !mayCall ? 'none' : undefined,
    plugins: search ? [{ id: 'web' }] : undefined,
    ...(endpoint.provider === 'openrouter' ? { reasoning: effort && { effort } } : { reasoning_effort: effort }),
  };
}

/**
 * The JSON of each response and its results, which every later request repeats. Only a conversation's last message
 * still changes, and a response that loses its reasoning gets a new list of parts.
 */
const settledJson = new WeakMap<Part[], string>();

/** The request's messages as JSON, with commas between them. */
function messagesJson({ system, messages, tools }: ModelRequest, endpoint: Endpoint, readImage: ImageReader): string {
  // Anthropic's models cache a prompt only up to a mark. Other models cache without being told.
  const marksCache = endpoint.provider === 'openrouter' && endpoint.modelId.includes('anthropic/') && tools.length > 0;
  const write = (list: JsonObject[], { atMark = false } = {}) =>
    list
      .map((each) => JSON.stringify(marksCache && atMark && each === list.at(-1) ? withCacheMark(each) : each))
      .join();
  const written = messages.map((message, index) => {
    const isLast = index === messages.length - 1;
    if (isLast || message.role === 'user') return write(chatMessages(message, readImage), { atMark: isLast });
    const json = settledJson.get(message.parts) ?? write(chatMessages(message, readImage));
    settledJson.set(message.parts, json);
    return json;
  });
  return [write([{ role: 'system', content: system }], { atMark: true }), ...written].join();
}

function chatMessages(message: Message, readImage: ImageReader): JsonObject[] {
  if (message.role === 'user') {
    const { text, images = [] } = message;
    const parts = images.map((image) => ({ type: 'image_url', image_url: { url: dataUrlOf(readImage(image)) } }));
    return [{ role: 'user', content: parts.length > 0 ? [...parts, { type: 'text', text }] : text }];
  }
  const { parts, results } = message;
  const calls = callsOf(parts);
  const toolCalls = calls.map(({ id, name, input, meta }) => ({
    id,
    type: 'function',
    function: { name, arguments: JSON.stringify(input) },
    extra_content: meta?.extra_content,
  }));
  const assistant: JsonObject = { role: 'assistant', content: textOf(parts) };
  if (calls.length > 0) assistant.tool_calls = toolCalls;
  const reasoning = parts.find(({ type }) => type === 'reasoning');
  // Reasoning is sent back in the same field that it arrived in.
  if (reasoning?.type === 'reasoning') {
    const { field, details } = reasoning.meta ?? {};
    if (details) assistant.reasoning_details = details;
    else if (typeof field === 'string') assistant[field] = reasoning.text;
  }
  return [assistant, ...calls.map(({ id }) => ({ role: 'tool', tool_call_id: id, content: results.get(id)?.text }))];
}

function withCacheMark(message: JsonObject): JsonObject {
  const parts = Array.isArray(message.content) ? message.content : [{ type: 'text', text: message.content }];
  return { ...message, content: parts.with(-1, { ...Object(parts.at(-1)), cache_control: { type: 'ephemeral' } }) };
}
