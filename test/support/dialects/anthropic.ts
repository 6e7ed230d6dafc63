import { CHUNK, OPENED, sse, TEXT_SENT } from '../../../src/demo/model-dialect.ts';
import { prefixHash } from './refusals.ts';
import { argumentsOf, textOf } from './text.ts';

const STOP_REASONS = { answer: 'end_turn', calls: 'tool_use', truncated: 'max_tokens', filtered: 'refusal' };
const ERROR_TYPES = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  403: 'permission_error',
  404: 'not_found_error',
  429: 'rate_limit_error',
  529: 'overloaded_error',
};

const event = (type, fields = {}) => sse({ type, ...fields }, type);

/** Anthropic's Messages API. On Vertex AI it has the model in the path. */
export const anthropic = {
  name: 'anthropic',
  route: /(\/messages|:streamRawPredict)$/,

  read: (body, path) => ({
    model: body.model ?? /([^/]+):\w+$/.exec(path)?.[1],
    streaming: body.stream === true,
    tools: body.tool_choice?.type === 'none' ? [] : (body.tools ?? []).map(({ name }) => name),
    messages: [{ role: 'system', text: textOf(body.system) }, ...body.messages.flatMap(messagesOf)],
  }),

  *stream(reply, body) {
    const usage = usageOf(reply);
    yield event('message_start', { message: { ...headOf(reply), content: [], usage: { ...usage, output_tokens: 1 } } });
    yield OPENED;
    let index = 0;
    for (const [content_block, deltas] of blocksOf(reply, body)) {
      const sent = content_block.type === 'tool_use' || deltas.length > 0;
      if (sent) yield event('content_block_start', { index, content_block });
      for (const delta of deltas) yield* [CHUNK, event('content_block_delta', { index, delta })];
      if (content_block.type === 'text') yield TEXT_SENT;
      if (sent) yield event('content_block_stop', { index: index++ });
    }
    yield event('message_delta', { delta: { stop_reason: STOP_REASONS[reply.finish], stop_sequence: null }, usage });
    yield event('message_stop');
  },

  whole: (reply) => ({
    ...headOf(reply),
    content: [
      ...(reply.text.length ? [{ type: 'text', text: reply.text.join('') }] : []),
      ...reply.calls.map((call) => ({ type: 'tool_use', id: call.id, name: call.name, input: argumentsOf(call) })),
    ],
    stop_reason: STOP_REASONS[reply.finish],
    usage: usageOf(reply),
  }),

  error: (message, status) => ({ type: 'error', error: { type: ERROR_TYPES[status] ?? 'api_error', message } }),
  errorEvent: (error) => sse(error, 'error'),
  ping: event('ping'),
};

function messagesOf({ role, content }) {
  if (role !== 'user' || typeof content === 'string') return [{ role, text: textOf(content) }];
  return content.map((part) =>
    part.type === 'tool_result' ? { role: 'tool', text: textOf(part.content) } : { role, text: part.text ?? '' },
  );
}

function blocksOf({ id, think, text, calls }, body) {
  const signature = think.length ? [{ type: 'signature_delta', signature: `signed-${id}-${prefixHash(body)}` }] : [];
  return [
    [
      { type: 'thinking', thinking: '' },
      [...think.map((thinking) => ({ type: 'thinking_delta', thinking })), ...signature],
    ],
    [{ type: 'text', text: '' }, text.map((chunk) => ({ type: 'text_delta', text: chunk }))],
    ...calls.map((call) => [
      { type: 'tool_use', id: call.id, name: call.name, input: {} },
      [{ type: 'input_json_delta', partial_json: call.args }],
    ]),
  ];
}

function headOf({ id, model }) {
  return { id: `msg_${id}`, type: 'message', role: 'assistant', model, stop_reason: null };
}

function usageOf({ usage }) {
  return {
    input_tokens: usage.input - usage.cached,
    cache_read_input_tokens: usage.cached,
    output_tokens: usage.output,
  };
}
