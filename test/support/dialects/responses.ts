import { CHUNK, OPENED, sse, TEXT_SENT } from '../../../src/demo/model-dialect.ts';
import { argumentsOf, textOf } from './text.ts';

const INCOMPLETE_REASONS = { truncated: 'max_output_tokens', filtered: 'content_filter' };
const DELTA_EVENTS = {
  reasoning: 'response.reasoning_summary_text.delta',
  message: 'response.output_text.delta',
  function_call: 'response.function_call_arguments.delta',
  custom_tool_call: 'response.custom_tool_call_input.delta',
};
const EMPTY_FIELDS = {
  reasoning: { summary: [] },
  message: { content: [] },
  function_call: { arguments: '' },
  custom_tool_call: { input: '' },
};

const event = (type, fields) => sse({ type, ...fields }, type);

/** OpenAI's Responses API. */
export const responses = {
  name: 'responses',
  route: /\/responses$/,

  read: (body) => ({
    model: body.model,
    streaming: body.stream === true,
    tools: body.tool_choice === 'none' ? [] : offeredTools(body).map(({ name }) => name),
    messages: [
      ...(body.instructions ? [{ role: 'system', text: body.instructions }] : []),
      ...inputOf(body).flatMap(messagesOf),
    ],
  }),

  *stream(reply, body) {
    yield* [event('response.created', { response: headOf(reply) }), OPENED];
    const items = itemsOf(reply, offeredTools(body));
    for (const [output_index, { item, deltas }] of items.entries()) {
      if (item.call_id) yield TEXT_SENT;
      yield event('response.output_item.added', { output_index, item: { ...item, ...EMPTY_FIELDS[item.type] } });
      const place = { item_id: item.id, output_index, content_index: 0, summary_index: 0 };
      for (const delta of deltas) yield* [CHUNK, event(DELTA_EVENTS[item.type], { ...place, delta })];
      if (item.type === 'message') yield TEXT_SENT;
      yield event('response.output_item.done', { output_index, item });
    }
    yield TEXT_SENT;
    const response = responseOf(reply, items);
    yield event(`response.${response.status}`, { response });
  },

  whole: (reply) => responseOf(reply, itemsOf(reply, [])),

  error(message, status) {
    const type = status >= 500 ? 'server_error' : 'invalid_request_error';
    return { error: { message, type, code: status === 429 ? 'rate_limit_exceeded' : type } };
  },
  errorEvent: ({ error }) => event('response.failed', { sequence_number: 0, response: { status: 'failed', error } }),
};

function inputOf({ input }) {
  return typeof input === 'string' ? [{ role: 'user', content: input }] : input;
}

/** Codex groups tools in namespaces, and adds those that a tool search found to the conversation. */
function offeredTools(body) {
  return [...(body.tools ?? []), ...inputOf(body).flatMap((item) => item.tools ?? [])].flatMap((tool) =>
    tool.type === 'namespace'
      ? tool.tools.map((inner) => ({ ...inner, namespace: tool.name }))
      : { ...tool, name: tool.name ?? tool.type },
  );
}

function messagesOf({ type = 'message', role, content, output }) {
  if (type === 'message') return { role: role === 'developer' ? 'system' : role, text: textOf(content) };
  if (type.endsWith('_output')) return { role: 'tool', text: textOf(output) };
  return type === 'reasoning' || type.endsWith('_call') ? { role: 'assistant', text: '' } : [];
}

function itemsOf({ id, think, text, calls }, tools) {
  const summary = [{ type: 'summary_text', text: think.join('') }];
  const content = [{ type: 'output_text', text: text.join(''), annotations: [] }];
  const said = [
    { item: { type: 'reasoning', id: `rs_${id}`, encrypted_content: `signed-${id}`, summary }, deltas: think },
    { item: { type: 'message', id: `msg_${id}`, role: 'assistant', status: 'completed', content }, deltas: text },
  ];
  return [...said.filter(({ deltas }) => deltas.length), ...calls.map((call) => callItem(call, tools))];
}

function callItem(call, tools) {
  const { type, namespace } = tools.find(({ name }) => name === call.name) ?? {};
  const shared = { id: `fc_${call.id}`, call_id: call.id, status: 'completed' };
  if (type === 'tool_search') {
    return {
      item: { ...shared, type: 'tool_search_call', execution: 'client', arguments: argumentsOf(call) },
      deltas: [],
    };
  }
  const own =
    type === 'custom'
      ? { type: 'custom_tool_call', input: call.args }
      : { type: 'function_call', arguments: call.args };
  return { item: { ...shared, name: call.name, namespace, ...own }, deltas: [call.args] };
}

function headOf({ id, model }) {
  return { id: `resp_${id}`, object: 'response', created_at: 0, model };
}

function responseOf(reply, items) {
  const reason = INCOMPLETE_REASONS[reply.finish];
  const { input, output, cached } = reply.usage;
  return {
    ...headOf(reply),
    status: reason ? 'incomplete' : 'completed',
    incomplete_details: reason ? { reason } : null,
    output: items.map(({ item }) => item),
    usage: {
      input_tokens: input,
      input_tokens_details: { cached_tokens: cached },
      output_tokens: output,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: input + output,
    },
  };
}
