// errand's readers must give what the AI SDK gives. The events have the fields that the real APIs send.
import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { sse } from '../../../src/demo/model-dialect.ts';
import { callersModel, VENDORS } from '../../../src/drivers/builtin/api/ai-sdk.ts';
import { openTransport } from '../../../src/drivers/builtin/api/http.ts';
import { rawServer, tool } from './harness.ts';

const TASK = { taskId: 'task', readImage: () => expect.unreachable() };

const block = (index, content_block, ...deltas) => [
  { type: 'content_block_start', index, content_block },
  ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
  { type: 'content_block_stop', index },
];
const anthropicCall = (id) => ({ type: 'tool_use', id, name: 'look', input: {}, caller: { type: 'direct' } });
const anthropic = (...rare) => [
  {
    type: 'message_start',
    message: {
      id: 'msg',
      content: [],
      usage: { input_tokens: 3, cache_creation_input_tokens: 40, cache_read_input_tokens: 500, output_tokens: 1 },
    },
  },
  { type: 'ping' },
  ...block(
    0,
    { type: 'thinking', thinking: '', signature: '' },
    { type: 'thinking_delta', thinking: 'Hmm' },
    { type: 'signature_delta', signature: 'signed' },
  ),
  ...block(1, { type: 'text', text: '' }, { type: 'text_delta', text: 'Lóok' }, { type: 'text_delta', text: 'ing' }),
  ...block(2, anthropicCall('a'), { type: 'input_json_delta', partial_json: '{"what":"a"}' }),
  ...block(3, anthropicCall('b'), { type: 'input_json_delta', partial_json: '' }),
  ...rare,
  { type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: { input_tokens: null, output_tokens: 9 } },
  { type: 'message_stop' },
];

const item = (output_index, added, done, ...events) => [
  { type: 'response.output_item.added', output_index, item: added },
  ...events.map((event) => ({ item_id: added.id, output_index, summary_index: 0, ...event })),
  { type: 'response.output_item.done', output_index, item: { ...added, ...done } },
];
const openAiCall = (index, name, args) =>
  item(
    index,
    { type: 'function_call', id: `fc_${index}`, call_id: `call_${index}`, name, arguments: '' },
    { arguments: JSON.stringify(args), status: 'completed' },
    { type: 'response.function_call_arguments.delta', delta: JSON.stringify(args) },
    { type: 'response.function_call_arguments.done', arguments: JSON.stringify(args) },
  );
const openai = (...rare) => [
  { type: 'response.created', response: { id: 'resp', created_at: 0, model: 'gpt-5' } },
  { type: 'response.in_progress', response: { id: 'resp', created_at: 0, model: 'gpt-5' } },
  ...item(
    0,
    { type: 'reasoning', id: 'rs', encrypted_content: 'early' },
    { encrypted_content: 'signed' },
    { type: 'response.reasoning_summary_part.added' },
    { type: 'response.reasoning_summary_text.delta', delta: 'Hmm' },
    { type: 'response.reasoning_summary_part.done' },
  ),
  ...item(
    1,
    { type: 'message', id: 'msg', phase: 'commentary' },
    {},
    { type: 'response.content_part.added' },
    { type: 'response.output_text.delta', delta: 'Lóok' },
    { type: 'response.output_text.delta', delta: 'ing' },
    { type: 'response.output_text.done', text: 'Lóoking' },
  ),
  ...openAiCall(2, 'look', { what: 'a' }),
  ...rare,
  {
    type: 'response.completed',
    response: {
      incomplete_details: null,
      usage: { input_tokens: 543, input_tokens_details: { cached_tokens: 500 }, output_tokens: 9 },
    },
  },
];

const pieces = (parts, more) => ({ candidates: [{ content: { role: 'model', parts }, ...more }] });
const google = (...rare) => [
  { ...pieces([{ text: 'Hmm', thought: true }]), usageMetadata: { promptTokenCount: 543 } },
  pieces([{ text: 'Lóok' }]),
  pieces([{ functionCall: { id: 'a', name: 'look', args: { what: 'a' } }, thoughtSignature: 'one' }, { text: 'ing' }]),
  ...rare,
  pieces([{ text: '', thoughtSignature: 'two' }], { finishReason: 'STOP' }),
  {
    candidates: [{}],
    usageMetadata: {
      promptTokenCount: 543,
      cachedContentTokenCount: 500,
      candidatesTokenCount: 4,
      thoughtsTokenCount: 5,
    },
  },
];

describe.each([
  {
    name: 'Anthropic',
    provider: 'anthropic',
    sdk: (settings) => createAnthropic(settings)('model'),
    reply: anthropic,
    rare: [
      ...block(4, { type: 'redacted_thinking', data: 'hidden' }),
      ...block(5, { type: 'text', text: '' }, { type: 'text_delta', text: ' on' }),
    ],
  },
  {
    name: 'OpenAI',
    provider: 'openai',
    sdk: (settings) => createOpenAI(settings).responses('model'),
    reply: openai,
    rare: openAiCall(3, 'parallel', { tool_uses: [{ recipient_name: 'functions.look', parameters: {} }] }),
  },
  {
    name: 'Google',
    provider: 'google',
    sdk: (settings) => createGoogleGenerativeAI(settings)('model'),
    reply: google,
    rare: [pieces([{ functionCall: { id: 'b', name: 'look' } }, { text: ' on' }])],
  },
  {
    name: 'Vertex AI',
    provider: 'google',
    cloud: { name: 'vertex' },
    sdk: (settings) => createGoogleGenerativeAI({ ...settings, name: 'google.vertex.chat' })('model'),
    reply: google,
    rare: [pieces([{ functionCall: { id: 'b', name: 'look' } }])],
  },
])('$name', ({ provider, cloud, sdk, reply, rare }) => {
  async function compare(events) {
    const { url } = await rawServer((response) => response.end(events.map((event) => sse(event)).join('')));
    const expected = await ask(callersModel(sdk({ baseURL: url, apiKey: 'dummy' }), TASK.readImage));
    const post = await openTransport(new URL(url), {});
    const model = await VENDORS[provider]({ url, key: 'dummy', modelId: 'model', cloud }, post, TASK);
    const piped = vi.spyOn(ReadableStream.prototype, 'pipeThrough');
    onTestFinished(() => piped.mockRestore());
    expect(await ask(model)).toEqual(expected);
    expect(expected.response.usage).toEqual({ input: 543, cachedInput: 500, output: 9 });
    expect(expected.streamed).toMatch(/^HmmLóoking/);
    return piped.mock.calls.length > 0 ? 'the SDK' : 'errand';
  }

  test('errand reads an ordinary reply as the SDK does', async () => {
    expect(await compare(reply())).toBe('errand');
  });

  test('the SDK takes over at a rare event, and no text is streamed twice', async () => {
    expect(await compare(reply(...rare))).toBe('the SDK');
  });
});

test('a reply that has ended is taken though its connection stays open', async () => {
  const { url } = await rawServer((response) => {
    for (const event of anthropic()) response.write(sse(event));
  });
  const model = await VENDORS.anthropic({ url, modelId: 'model' }, await openTransport(new URL(url), {}), TASK);
  expect((await ask(model)).response.parts).toHaveLength(4);
});

async function ask(model) {
  let streamed = '';
  const response = await model({
    system: 'Work',
    messages: [{ role: 'user', text: 'Look' }],
    tools: [tool('look')],
    signal: new AbortController().signal,
    onDelta(kind, text) {
      if (kind !== 'arguments') streamed += text;
    },
  });
  return { response, streamed };
}
