import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { proxyFor } from '../../../src/core/proxy.ts';
import { ChatResponseReader } from '../../../src/drivers/builtin/api/chat-response.ts';
import { ModelRequestError } from '../../../src/drivers/builtin/api/model.ts';
import { KEYS, openAgent, rawServer, tool } from './harness.ts';

const chunk = (delta, finish_reason) => JSON.stringify({ choices: [{ delta, finish_reason }] });
const stream = (...chunks) => [...chunks, '[DONE]'].map((data) => `data: ${data}\r\n\r\n`).join('');
const call = (name, args, more) => ({ function: { name, arguments: args }, ...more });

test.each([
  ['no index', [call('a', '{"x":', { id: '1' }), call(undefined, '1}'), call('b', '{}', { id: '2' })]],
  ['no index and no id', [call('a', '{"x":1}'), call('b', '{}')]],
  ['one index for all', [call('a', '{"x":1}', { id: '1', index: 0 }), call('b', '{}', { id: '2', index: 0 })]],
  ['one index and empty ids', [call('a', '{"x":1}', { id: '', index: 0 }), call('b', '{}', { id: '', index: 0 })]],
  ['objects for arguments', [call('a', { x: 1 }, { index: 0 }), call('b', {}, { index: 1 })]],
  [
    'interleaved pieces',
    [call('a', '{"x"', { index: 0 }), call('b', '{}', { index: 1 }), call('a', ':1}', { index: 0 })],
  ],
])('calls with %s are told apart', (_, pieces) => {
  const reader = new ChatResponseReader(() => {});
  for (const piece of pieces) reader.read(chunk({ tool_calls: [piece] }));
  reader.read(chunk({}, 'stop'));
  expect(reader.finish().parts.map((part) => part.name + part.arguments)).toEqual(['a{"x":1}', 'b{}']);
});

test('any chunk is read or refused as a failed request', () => {
  const any = fc.jsonValue({ maxDepth: 2 });
  const shaped = (fields) => fc.oneof(any, fc.record(fields, { requiredKeys: [] }));
  const list = (fields) => fc.oneof(any, fc.array(shaped(fields), { maxLength: 3 }));
  const delta = shaped({
    content: any,
    reasoning: any,
    refusal: any,
    function_call: shaped({ name: any, arguments: any }),
    tool_calls: list({ index: any, id: any, function: shaped({ name: any, arguments: any }) }),
    reasoning_details: list({ type: any, text: any }),
    annotations: list({ url_citation: any }),
  });
  const chunks = fc.array(shaped({ choices: list({ delta, finish_reason: any }), usage: any, error: any }));
  const property = fc.property(chunks, (values) => {
    const reader = new ChatResponseReader((_, text) => expect(text).toBeTypeOf('string'));
    try {
      for (const value of values) reader.read(JSON.stringify(value));
      reader.finish();
    } catch (error) {
      expect(error).toBeInstanceOf(ModelRequestError);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('tokens that arrive together become one event for each kind, in order', async () => {
  const deltas = [{ reasoning: 'H' }, { reasoning: 'm' }, { content: 'A' }, { content: 'b' }, { reasoning: '!' }];
  const server = await rawServer((response) => response.end(stream(...deltas.map((delta) => chunk(delta)))));
  const agent = await openAgent(undefined, { server });
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'Ab' });
  expect(agent.events.filter(({ type }) => type === 'reasoning' || type === 'text')).toEqual([
    { type: 'reasoning', text: 'Hm' },
    { type: 'text', text: 'Ab' },
    { type: 'reasoning', text: '!' },
  ]);
});

test('a stream is read whole when it comes a byte at a time and is never closed', async () => {
  const server = await rawServer((response) => {
    for (const byte of Buffer.from(stream(chunk({ content: 'né 🙂' }, 'stop')))) response.write(Buffer.of(byte));
  });
  const agent = await openAgent(undefined, { server });
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'né 🙂' });
  expect(agent.eventsOf('usage')).toEqual([{ type: 'usage', requests: 1 }]);
});

test('a server that cannot stream is understood', async () => {
  const body = JSON.stringify({ choices: [{ message: { content: 'Whole' }, finish_reason: 'stop' }] });
  const server = await rawServer((response) => response.setHeader('content-type', 'application/json').end(body));
  expect(await (await openAgent(undefined, { server })).turn()).toEqual({ type: 'answer', text: 'Whole' });
});

test('a reply without end is given up', async () => {
  const server = await rawServer((response) => {
    const flood = () => response.write('x'.repeat(1 << 20), (error) => error || flood());
    response.write('data: ', flood);
  });
  const agent = await openAgent(undefined, { server });
  expect(await agent.turn()).toMatchObject({ reason: 'provider_error', error: expect.stringContaining('64 MB') });
});

test('OpenRouter gets its signed reasoning back and its cache marks, and its cost is counted', async () => {
  const thought = (more) =>
    chunk({ reasoning: more.text, reasoning_details: [{ type: 'reasoning.text', index: 0, ...more }] });
  const first = stream(
    ...[{ text: 'H' }, { text: 'mm' }, { signature: 'sig' }].map(thought),
    chunk({ tool_calls: [call('look', '{}', { id: 'c1', extra_content: { google: 'sig2' } })] }, 'tool_calls'),
    JSON.stringify({ usage: { prompt_tokens: 5, completion_tokens: 2, cost: 0.25 } }),
  );
  const server = await rawServer((response, count) =>
    response.end(count === 1 ? first : stream(chunk({ content: 'Done' }, 'stop'))),
  );
  const agent = await openAgent(undefined, { server, model: 'openrouter/anthropic/claude', tools: [tool('look')] });
  await agent.turn();
  const [system, , reply, result] = server.requests[1].body.messages;
  expect(reply.reasoning_details).toEqual([{ type: 'reasoning.text', index: 0, text: 'Hmm', signature: 'sig' }]);
  expect(reply.tool_calls[0].extra_content).toEqual({ google: 'sig2' });
  for (const { content } of [system, result]) expect(content[0].cache_control).toEqual({ type: 'ephemeral' });
  expect(agent.eventsOf('usage')[0].costUsd).toBe(0.25);
});

describe('a proxy', () => {
  test('carries plain requests, and is asked for a tunnel for https', async () => {
    const proxy = await rawServer((response) => response.end(stream(chunk({ content: 'Via proxy' }, 'stop'))));
    proxy.server.on('connect', ({ url }, socket) => {
      proxy.requests.push({ url });
      socket.end('HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n');
    });
    const env = { ...KEYS, ALL_PROXY: proxy.url };
    const ends = [];
    for (const base_url of ['http://models.test', 'https://models.test']) {
      ends.push(await (await openAgent(undefined, { server: proxy, env, entry: { base_url } })).turn());
    }
    expect(ends).toMatchObject([{ text: 'Via proxy' }, { error: expect.stringContaining('407') }]);
    expect(proxy.requests.map(({ url }) => url)).toEqual(['http://models.test/v1/chat/completions', 'models.test:443']);
  });

  test.each([
    ['https://api.models.test', 'other.test,dels.test', 'http://proxy.test:3128'],
    ['https://api.models.test', 'other.test, .models.test', undefined],
    ['https://api.models.test', 'API.models.test:443', undefined],
    ['https://api.models.test', '*', undefined],
    ['http://api.models.test', '', undefined],
    ['https://localhost:8000', '', undefined],
  ])('for %s with NO_PROXY=%s is %s', (url, NO_PROXY, proxy) => {
    expect(proxyFor(new URL(url), { https_proxy: 'proxy.test:3128', NO_PROXY })).toBe(proxy);
  });
});
