import { expect, onTestFinished, test } from 'vitest';
import { sendJson, startModelServer } from '../../../src/demo/model-server.ts';
import { inOrder, messagesIn, openAgent, tool } from './harness.ts';

const LOOK = { calls: [{ tool: 'look' }], usage: { input: 3000 } };
const tools = () => [tool('look', { run: () => 'words '.repeat(5000) })];

/** Opens the agent on an Ollama that loads the model, with a context of `size` tokens, at its first request. */
async function onOllama(size, script, options) {
  const requests = [];
  const loaded = [
    { name: 'other:latest', context_length: 2048 },
    { name: 'qwen3:latest', context_length: size },
  ];
  const server = await startModelServer((request) => requests.push(request) && script(request), {
    otherwise: (path, response) =>
      sendJson(response, 200, { models: path === '/api/ps' && requests.length ? loaded : [] }),
  });
  onTestFinished(() => server.close());
  return openAgent(undefined, { server: { ...server, requests }, model: 'ollama/qwen3', tools: tools(), ...options });
}

test('a small context is warned of, and the conversation is compacted in time', async () => {
  const agent = await onOllama(4096, inOrder(LOOK, 'My notes', 'Done'));
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'Done' });
  expect(agent.eventsOf('warning')).toMatchObject([{ text: expect.stringMatching(/4096.*OLLAMA_CONTEXT_LENGTH/) }]);
  // The page of the tool's output is as small as the window.
  expect(agent.journal.entries.find(({ type }) => type === 'result').text.length).toBeLessThan(5000);
  for (const { body } of agent.requests) expect(JSON.stringify(body).length / 4).toBeLessThan(4096);
});

test.each([
  [undefined, 0],
  [32_000, 1],
])('a large context is used, unless context_window is %s', async (context_window, compactions) => {
  const script = inOrder({ ...LOOK, usage: { input: 60_000 } }, 'Done');
  const agent = await onOllama(131_072, script, { entry: { context_window } });
  await agent.turn();
  expect(agent.eventsOf('compaction')).toHaveLength(compactions * 2);
  expect(agent.eventsOf('warning')).toEqual([]);
});

test('an answer to a resumed conversation that turns out not to fit is asked for again', async () => {
  const first = await onOllama(32_768, inOrder(LOOK, { text: 'Done', usage: { input: 11_000 } }));
  await first.turn();
  const next = await onOllama(4096, inOrder('Half informed', 'My notes', 'Informed'), {
    taskId: 'task-2',
    journal: first.journal,
  });
  expect(await next.turn()).toEqual({ type: 'answer', text: 'Informed' });
  expect(messagesIn(next.events)).toEqual(['Informed']);
});

test('the wrap-up has no tools, since Ollama ignores tool_choice', async () => {
  const agent = await onOllama(32_768, inOrder(LOOK, 'Got halfway'), { settings: { max_iterations: 1 } });
  await agent.turn();
  expect(agent.requests.map(({ body }) => 'tools' in body)).toEqual([true, false]);
});
