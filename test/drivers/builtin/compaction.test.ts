import { expect, test } from 'vitest';
import { inOrder, memoryJournal, messagesIn, openAgent, tool, WIRES } from './harness.ts';

const OVERFLOWS = {
  chat: 'the request exceeds the available context size, try increasing it',
  anthropic: 'prompt is too long: 210000 tokens > 200000 maximum',
  responses: 'Your input exceeds the context window of this model.',
  gemini: 'The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).',
};

const tools = () => [tool('look', { run: () => `START ${'words '.repeat(2000)}END` })];

test('a crowded conversation becomes its prompt, a summary and the last step, in the journal too', async () => {
  const script = inOrder({ tool: 'look' }, { tool: 'look', usage: { input: 7000 } }, 'My notes', 'Done');
  const agent = await openAgent(script, { tools: tools(), entry: { context_window: 10_000 } });
  expect(await agent.turn('Count the words')).toEqual({ type: 'answer', text: 'Done' });

  const [, , summary, after] = agent.requests;
  expect(summary).toMatchObject({
    tools: [],
    prompt: expect.stringMatching(/Count the words.*START.*END.*START.*END/s),
  });
  expect(after).toMatchObject({ turn: 0, prompt: expect.stringMatching(/^Count the words.*My notes.*START.*END/s) });
  expect(after.prompt.length).toBeLessThan(5000);
  expect(agent.eventsOf('compaction').map(({ state }) => state)).toEqual(['started', 'ended']);
  expect(agent.eventsOf('usage')).toHaveLength(4);
  expect(messagesIn(agent.events)).toEqual(['Done']);

  const next = await openAgent('More', { taskId: 'task-2', journal: memoryJournal(agent.journal.entries) });
  await next.turn();
  expect(next.requests[0]).toMatchObject({ prompt: after.prompt, turn: 1, results: [] });
});

test.each(WIRES)('an overflow over $dialect is mended by compaction', async ({ dialect, model }) => {
  const overflow = { status: 400, error: OVERFLOWS[dialect] };
  const agent = await openAgent(inOrder({ tool: 'look' }, overflow, overflow, 'My notes', 'Done'), {
    model,
    tools: tools(),
  });
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'Done' });
  const [, , tooLong, halved, after] = agent.requests;
  expect(halved.prompt.length).toBeLessThan(tooLong.prompt.length * 0.6);
  expect(after.prompt).toContain('My notes');
});

test.each([
  ['the prompt alone', [], 1],
  ['even the summary', [{ tool: 'look' }], 5],
])('it fails when %s does not fit', async (_, before, mostRequests) => {
  const agent = await openAgent(inOrder(...before, { status: 400, error: OVERFLOWS.chat }), { tools: tools() });
  expect(await agent.turn()).toMatchObject({
    reason: 'provider_error',
    error: expect.stringContaining('context window'),
  });
  expect(agent.requests.length).toBeLessThanOrEqual(mostRequests);
});

test('a window that the prompt itself fills is not compacted at every turn', async () => {
  const step = { tool: 'look', usage: { input: 9000 } };
  const agent = await openAgent([step, step, 'Done'], { entry: { context_window: 10_000 } });
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'Done' });
  expect(agent.eventsOf('compaction')).toEqual([]);
});
