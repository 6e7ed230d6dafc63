import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ThinkTagSplitter } from '../../../src/drivers/builtin/api/think-tags.ts';
import { messagesIn, openAgent, rawServer, tool } from './harness.ts';

const chunk = (delta, finish_reason?, usage?) => JSON.stringify({ choices: [{ delta, finish_reason }], usage });
const events = (...all) => all.map((data) => `data: ${data}\n\n`).join('');
const whole = (finish_reason) => JSON.stringify({ choices: [{ message: { content: 'Yes' }, finish_reason }] });
const YES = events(chunk({ content: 'Yes' }, 'stop'), '[DONE]');
const ANSWER = { type: 'answer', text: 'Yes' };

/** The server sends each body in turn, and the last for ever. */
async function agentOf(bodies, { type = 'text/event-stream', ...options } = {}) {
  const server = await rawServer((response, count) =>
    response.setHeader('content-type', type).end(bodies[count - 1] ?? bodies.at(-1)),
  );
  return openAgent(undefined, { server, ...options });
}

test.each([
  ['a stream with no finish_reason', events(chunk({ content: 'Yes' }), '[DONE]'), undefined],
  ['a last event with no blank line', `data: ${chunk({ content: 'Yes' }, 'stop')}`, undefined],
  ['a space after [DONE]', events(chunk({ content: 'Yes' }), '[DONE] '), undefined],
  ['a stream labelled as JSON', YES, 'application/json'],
  ['a document labelled as text', whole('stop'), 'text/plain'],
  ['a document after keep-alives', `: wait\n\n${whole('stop')}`, undefined],
  ['a document with no finish_reason', whole(null), 'application/json'],
])('%s is an answer', async (_, body, type) => {
  const agent = await agentOf([body], { type });
  expect(await agent.turn()).toEqual(ANSWER);
  expect(agent.requests).toHaveLength(1);
});

test.each([
  ['stops with no sign of an end', events(chunk({ content: 'No' })), /broke off/],
  ['announces a call and has none', events(chunk({ content: 'No' }, 'tool_calls'), '[DONE]'), /call never arrived/],
  ['is a web page', '<html><title>Sign in</title></html>', /HTTP 200: Sign in\. .*base_url/],
  ['is an error document', '{"object":"error","message":"No such route"}', /No such route\. .*base_url/],
  ['has an error chunk', events('{"object":"error","message":"Out of memory"}'), /: Out of memory/],
  ['has an error event', 'event: error\ndata: {"message":"Worker died"}\n\ndata: [DONE]\n\n', /: Worker died/],
  ['has an error event in plain text', 'event: error\ndata: Worker died\n\n', /: Worker died/],
])('a reply that %s is asked for again, with the reason', async (_, body, reason) => {
  const agent = await agentOf([body, YES]);
  expect(await agent.turn()).toEqual(ANSWER);
  expect(agent.eventsOf('backoff')).toMatchObject([{ text: expect.stringMatching(reason) }]);
  expect(messagesIn(agent.events)).toEqual(['Yes']);
});

test('a reply that has finished is taken though its connection stays open', async () => {
  const last = chunk({ content: 'Yes' }, 'stop', { prompt_tokens: 5, completion_tokens: 1 });
  const server = await rawServer((response) => response.write(events(last)));
  expect(await (await openAgent(undefined, { server })).turn()).toEqual(ANSWER);
});

test("a refusal is a failure in the model's words", async () => {
  const agent = await agentOf([events(chunk({ refusal: 'I will ' }), chunk({ refusal: 'not' }, 'stop'), '[DONE]')]);
  expect(await agent.turn()).toMatchObject({ reason: 'provider_error', error: expect.stringContaining('I will not') });
});

test.each([
  [
    'in the older form',
    [{ name: 'look' }, { arguments: '{"what":"a"}' }],
    ['a'],
    (piece) => ({ function_call: piece }),
  ],
  [
    'of one tool, with one index and no ids,',
    [{ name: 'look', arguments: '{"what":"a"}' }, { name: 'look' }, { arguments: '{"what":"b"}' }],
    ['a', 'b'],
    (piece) => ({ tool_calls: [{ index: 0, id: '', function: piece }] }),
  ],
])('calls %s are run', async (_, pieces, expected, deltaOf) => {
  const look = tool('look');
  const calling = events(...pieces.map((piece) => chunk(deltaOf(piece))), chunk({}, 'function_call'));
  expect(await (await agentOf([calling, YES], { tools: [look] })).turn()).toEqual(ANSWER);
  expect(look.calls.map(({ input }) => input.what)).toEqual(expected);
});

test('a server that refuses stream_options is asked without them', async () => {
  const server = await rawServer((response, count) =>
    count === 1 ? response.writeHead(422).end('{"detail":[{"loc":["body","stream_options"]}]}') : response.end(YES),
  );
  expect(await (await openAgent(undefined, { server })).turn()).toEqual(ANSWER);
  expect(server.requests.map(({ body }) => 'stream_options' in body)).toEqual([true, false]);
});

test("an event that a vendor's SDK cannot read gets a plain error", async () => {
  const body = events('{"type":"response.created","response":{"id":"r"}}');
  const { error } = await (await agentOf([body], { model: 'openai/gpt-5' })).turn();
  expect(error).toMatch(/does not fit this provider's API: \{"type":"response.created".*compatible\/NAME/);
});

describe('a server that counts no tokens', () => {
  const zeros = events(chunk({ content: 'Yes' }, 'stop', { prompt_tokens: 0, completion_tokens: 0 }));

  test('leaves them unknown', async () => {
    const agent = await agentOf([zeros]);
    await agent.turn();
    expect(agent.eventsOf('usage')).toEqual([{ type: 'usage', requests: 1 }]);
  });

  test('has them estimated under a budget, with one warning', async () => {
    const agent = await agentOf([zeros, YES], { settings: { max_tokens: 1e6 } });
    await agent.turn();
    await agent.turn('x'.repeat(4000));
    const [first, second] = agent.eventsOf('usage');
    expect(first.output).toBeGreaterThan(0);
    expect(second.input - first.input).toBeGreaterThanOrEqual(1000);
    expect(agent.eventsOf('warning')).toMatchObject([{ text: expect.stringContaining('estimated') }]);
  });
});

describe('reasoning in tags', () => {
  test('is no part of the answer', async () => {
    const agent = await agentOf([events(chunk({ content: '<think>{"a":1}</think>\n\nYes' }, 'stop'))]);
    expect(await agent.turn()).toEqual(ANSWER);
    expect(agent.eventsOf('reasoning')).toEqual([{ type: 'reasoning', text: '{"a":1}' }]);
  });

  test.each([
    ['\n<think>a < b</thin</think> \nYes <think>', { reasoning: 'a < b</thin', text: 'Yes <think>' }],
    ['<think>never closed</', { reasoning: 'never closed</', text: '' }],
    [' <thinker>', { reasoning: '', text: ' <thinker>' }],
    ['<thi', { reasoning: '', text: '<thi' }],
  ])('%j is split alike wherever its chunks end', (content, expected) => {
    const property = fc.property(fc.array(fc.nat(content.length)), (cuts) => {
      const said = { reasoning: '', text: '' };
      const tags = new ThinkTagSplitter((kind, text) => {
        said[kind] += text;
      });
      const starts = [0, ...cuts].sort((a, b) => a - b);
      for (const [index, start] of starts.entries()) tags.feed(content.slice(start, starts[index + 1]));
      tags.end();
      expect(said).toEqual(expected);
    });
    fc.assert(property, { seed: 1, numRuns: 50 });
  });
});
