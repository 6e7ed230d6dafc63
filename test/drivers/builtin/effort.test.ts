import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { expect, test } from 'vitest';
import { openAgent, serve } from './harness.ts';

const DONE = { type: 'answer', text: 'Done' };
const warningsOf = (agent) => agent.eventsOf('warning').map(({ text }) => text);
const levelsOf = ({ requests }) => requests.map(({ body }) => body.reasoning_effort);
const IGNORED = [expect.stringMatching(/ran without effort: \w+, because .* does not take it/)];

test.each([
  ['local-model', { reasoning_effort: 'low' }],
  ['openrouter/qwen/qwen3', { reasoning: { effort: 'low' } }],
  ['anthropic/claude-sonnet-5-5', { output_config: { effort: 'low' } }],
  ['openai/gpt-5', { reasoning: { effort: 'low' } }],
  ['google/gemini-3-pro-preview', { generationConfig: { thinkingConfig: { thinkingLevel: 'low' } } }],
  ['google/gemini-2.5-pro', { generationConfig: { thinkingConfig: { thinkingBudget: 1024 } } }],
])('%s gets the effort in its own terms, and only if one is set', async (model, fields) => {
  const agent = await openAgent('Done', { model, settings: { effort: 'low' } });
  expect(await agent.turn()).toEqual(DONE);
  expect(agent.requests[0].body).toMatchObject(fields);
  expect(warningsOf(agent)).toEqual([]);

  const plain = await openAgent('Done', { model });
  await plain.turn();
  expect(JSON.stringify(plain.requests[0].body)).not.toMatch(/effort"|thinkingConfig|output_config/);
});

test.each([
  [['high'], ['max', 'xhigh', 'high', 'high'], []],
  [[], ['max', 'xhigh', 'high', undefined, undefined], IGNORED],
])('a server that takes only %j is asked for less until it agrees', async (taken, asked, warnings) => {
  const agent = await openAgent(
    ({ body }) =>
      [...taken, undefined].includes(body.reasoning_effort) ? 'Done' : { status: 400, error: 'Bad reasoning_effort' },
    { settings: { effort: 'max' } },
  );
  expect([await agent.turn(), await agent.turn()]).toEqual([DONE, DONE]);
  expect(levelsOf(agent)).toEqual(asked);
  expect(warningsOf(agent)).toEqual(warnings);
});

test('a refusal that was not about the effort is reported as it is', async () => {
  const agent = await openAgent([{ status: 400, error: 'reasoning_content is missing' }], {
    settings: { effort: 'low' },
  });
  expect((await agent.turn()).error).toContain('reasoning_content is missing');
  expect(warningsOf(agent)).toEqual([]);
});

test("a library caller's model gets the effort if errand knows how, and otherwise there is a warning", async () => {
  const server = await serve('Done');
  const settings = { baseURL: server.url, apiKey: 'dummy', name: 'other' };
  const openai = createOpenAI({ ...settings, name: undefined });
  for (const [object, warnings] of [
    [openai.responses('gpt-5'), []],
    [openai.responses('gpt-4o'), IGNORED],
    [createOpenAICompatible(settings)('other'), IGNORED],
  ]) {
    const agent = await openAgent(undefined, { server, object, settings: { effort: 'high' } });
    expect(await agent.turn()).toEqual(DONE);
    expect(warningsOf(agent)).toEqual(warnings);
  }
  expect(server.requests.map(({ body }) => body.reasoning?.effort)).toEqual(['high', undefined, undefined]);
});
