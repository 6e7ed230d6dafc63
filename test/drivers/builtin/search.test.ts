import { expect, test } from 'vitest';
import { sse } from '../../../src/demo/model-dialect.ts';
import { connect } from '../../../src/drivers/builtin/api/connect.ts';
import { endpointOf } from '../../../src/drivers/builtin/providers.ts';
import { searchWith } from '../../../src/drivers/builtin/session.ts';
import { KEYS, messagesIn, openAgent, rawServer } from './harness.ts';

const page = { url: 'https://trees.test/', title: 'Trees' };
const block = (index, content_block, ...deltas) => [
  { type: 'content_block_start', index, content_block },
  ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
  { type: 'content_block_stop', index },
];

test.each([
  ['anthropic/claude-sonnet-4-5', 'web_search_20250305'],
  ['openai/gpt-5', '"type":"web_search"'],
  ['google/gemini-3-pro-preview', 'googleSearch'],
  ['openrouter/qwen/qwen3', '"plugins":[{"id":"web"}]'],
])('searches with %s in a request of its own, and counts it', async (model, mark) => {
  const script = {
    'Do the job': [{ tool: 'web_search', args: { query: 'tallest tree' } }, 'Done'],
    tallest: 'Hyperion',
  };
  const agent = await openAgent(script, { model, functions: { builtinTools: true } });
  await agent.turn();
  expect(JSON.stringify(agent.requests[1].body)).toContain(mark);
  expect(agent.requests[2].results).toEqual([expect.stringContaining('Hyperion')]);
  expect(messagesIn(agent.events)).toEqual(['Done']);
  expect(agent.eventsOf('usage')).toHaveLength(3);
});

test.each([
  {
    model: 'anthropic/claude-sonnet-4-5',
    events: [
      { type: 'message_start', message: { usage: { input_tokens: 1 } } },
      ...block(0, { type: 'server_tool_use', id: 's1', name: 'web_search', input: { query: 'tallest tree' } }),
      ...block(1, {
        type: 'web_search_tool_result',
        tool_use_id: 's1',
        content: [{ type: 'web_search_result', ...page, encrypted_content: 'x' }],
      }),
      ...block(2, { type: 'text', text: '' }, { type: 'text_delta', text: 'Hyperion' }),
      { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 1 } },
      { type: 'message_stop' },
    ],
  },
  {
    model: 'google/gemini-2.5-flash',
    events: [
      {
        candidates: [
          {
            content: { parts: [{ text: 'Hyperion' }] },
            groundingMetadata: { groundingChunks: [{ web: { uri: page.url, title: page.title } }] },
            finishReason: 'STOP',
          },
        ],
      },
    ],
  },
  {
    model: 'openrouter/qwen/qwen3',
    events: [
      {
        choices: [
          {
            delta: { content: 'Hyperion', annotations: [{ url_citation: page }, { url_citation: page }] },
            finish_reason: 'stop',
          },
        ],
      },
    ],
  },
])('a search with $model lists its sources', async ({ model, events }) => {
  const { url } = await rawServer((response) => response.end(events.map((event) => sse(event)).join('')));
  const search = searchWith(await connect({ endpoint: endpointOf({ model, base_url: url }, KEYS) }, { env: {} }));
  expect(await search('tallest tree', new AbortController().signal)).toBe(
    'Hyperion\n\nSources:\n- Trees: https://trees.test/',
  );
});
