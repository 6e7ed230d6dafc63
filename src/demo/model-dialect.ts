// The wire formats of the scripted model server. The demo needs only `chat`, and the tests add the other providers'.

import { isRecord, type Json, type JsonObject } from '../core/json.ts';

/** One provider's wire format: how to read a request, and how to write a response or an error. */
export interface Dialect {
  name: string;
  /** Matches the end of the URL's path. */
  route: RegExp;
  read(body: Record<string, unknown>, path: string): Conversation;
  /** Writes the response as server-sent events, with markers between them for the server to act on. */
  stream(response: ModelResponse, body: Record<string, unknown>): Iterable<string | StreamMarker>;
  /** Writes the response as one JSON body, for a request that does not stream. */
  whole(response: ModelResponse): Json;
  error(message: string, status: number): Json;
  /** Writes the event that reports an error in the middle of a stream. */
  errorEvent(error: Json): string;
  /** The provider's keep-alive event. The default is a comment line. */
  ping?: string;
}

export interface Conversation {
  model: string;
  streaming: boolean;
  tools: string[];
  messages: { role: 'system' | 'user' | 'assistant' | 'tool'; text: string }[];
}

/** What the model responds: a script's `Step`, with its defaults filled in. */
export interface ModelResponse {
  id: string;
  model: string;
  think: string[];
  text: string[];
  calls: { id: string; name: string; args: string }[];
  finish: 'answer' | 'calls' | 'truncated' | 'filtered';
  usage: { input: number; output: number; cached: number };
}

/** Marks a place in a stream where a step may make the server hang, pause or break off. */
export type StreamMarker = { at: 'opened' | 'chunk' | 'text_sent' };

export const OPENED: StreamMarker = { at: 'opened' };
export const CHUNK: StreamMarker = { at: 'chunk' };
export const TEXT_SENT: StreamMarker = { at: 'text_sent' };

export function sse(data: Json, event?: string): string {
  return `${event ? `event: ${event}\n` : ''}data: ${JSON.stringify(data)}\n\n`;
}

const FINISH_REASONS = { answer: 'stop', calls: 'tool_calls', truncated: 'length', filtered: 'content_filter' };

/** OpenAI's chat completions, which most other servers speak too. */
export const chat: Dialect = {
  name: 'chat',
  route: /\/chat\/completions$/,

  read: (body) => ({
    model: String(body.model),
    streaming: body.stream === true,
    tools: records(body.tool_choice === 'none' ? [] : body.tools).map((tool) =>
      String(isRecord(tool.function) ? tool.function.name : tool.type),
    ),
    messages: records(body.messages).map(({ role, content }) => ({ role: roleOf(role), text: textOf(content) })),
  }),

  *stream(response) {
    const head = { id: response.id, object: 'chat.completion.chunk', created: 0, model: response.model };
    const chunk = (delta: JsonObject, finish_reason: string | null = null) =>
      sse({ ...head, choices: [{ index: 0, delta, finish_reason }] });
    yield* [chunk({ role: 'assistant' }), OPENED];
    for (const thought of response.think) yield* [CHUNK, chunk({ reasoning_content: thought })];
    for (const content of response.text) yield* [CHUNK, chunk({ content })];
    yield TEXT_SENT;
    for (const [index, { id, name, args }] of response.calls.entries()) {
      yield chunk({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] });
      yield* [CHUNK, chunk({ tool_calls: [{ index, function: { arguments: args } }] })];
    }
    yield chunk({}, FINISH_REASONS[response.finish]);
    yield sse({ ...head, choices: [], usage: usageOf(response) });
    yield 'data: [DONE]\n\n';
  },

  whole(response) {
    const calls = response.calls.map(({ id, name, args }) => ({
      id,
      type: 'function',
      function: { name, arguments: args },
    }));
    const message = {
      role: 'assistant',
      content: response.text.join(''),
      tool_calls: calls.length ? calls : undefined,
    };
    return {
      id: response.id,
      object: 'chat.completion',
      created: 0,
      model: response.model,
      choices: [{ index: 0, message, finish_reason: FINISH_REASONS[response.finish] }],
      usage: usageOf(response),
    };
  },

  error: (message, status) => ({
    error: { message, type: status >= 500 ? 'server_error' : 'invalid_request_error', code: null },
  }),
  errorEvent: (error) => sse(error),
};

function usageOf({ usage }: ModelResponse): JsonObject {
  return {
    prompt_tokens: usage.input,
    completion_tokens: usage.output,
    total_tokens: usage.input + usage.output,
    prompt_tokens_details: { cached_tokens: usage.cached },
  };
}

function roleOf(role: unknown): Conversation['messages'][number]['role'] {
  return role === 'user' || role === 'assistant' || role === 'tool' ? role : 'system';
}

function textOf(content: unknown): string {
  if (typeof content === 'string') return content;
  return records(content)
    .map((part) => part.text ?? '')
    .join('\n');
}

function records(list: unknown): Record<string, unknown>[] {
  return Array.isArray(list) ? list.filter(isRecord) : [];
}
