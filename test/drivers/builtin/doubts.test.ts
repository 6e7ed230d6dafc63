import { expect, test } from 'vitest';
import { openAgent, tool } from './harness.ts';

const fail = () => {
  throw new Error('It failed');
};
const toolsForTest = () => [
  tool('look'),
  tool('miss', { run: fail }),
  tool('edit', { effect: 'paths' }),
  tool('botch', { effect: 'paths', run: fail }),
  tool('command', { effect: 'any', run: fail }),
];

async function answerAfter(calls, ...answers) {
  const agent = await openAgent([...calls.map((name) => ({ tool: name })), ...answers], { tools: toolsForTest() });
  return { end: await agent.turn(), lastPrompt: agent.requests.at(-1).lastPrompt };
}

test.each([
  [['miss', 'miss'], 'Every tool call of yours failed'],
  [['edit', 'botch', 'look'], 'Your last change to a file failed'],
])('an answer after %j goes back once', async (calls, fact) => {
  const { end, lastPrompt } = await answerAfter(calls, 'First', 'Second', 'Third');
  expect(end.text).toBe('Second');
  expect(lastPrompt).toMatch(new RegExp(`^${fact}.*BLOCKED: `, 's'));
});

test.each([[[]], [['miss', 'look']], [['botch', 'edit']], [['command']]])(
  'an answer after %j stands',
  async (calls) => {
    expect((await answerAfter(calls, 'First', 'Second')).end.text).toBe('First');
  },
);

test('an agent that says that it is stuck is believed, at once or when it is asked', async () => {
  expect((await answerAfter(['miss'], 'BLOCKED: no file', 'Second')).end.text).toBe('BLOCKED: no file');
  const { end } = await answerAfter(['miss'], 'No file.', { tool: 'report_blocked', args: { reason: 'No file' } });
  expect(end.stuck).toEqual({ reason: 'gave_up', error: 'No file' });
});

test('a file is not replaced by the response that asks to read it', async () => {
  const [read, write] = [tool('read_file'), tool('write_file', { effect: 'paths' })];
  const call = (name, path) => ({ tool: name, args: { path } });
  const calls = [call('read_file', 'a'), call('write_file', 'a'), call('write_file', 'b')];
  const agent = await openAgent([{ calls }, 'Done'], { tools: [read, write] });
  await agent.turn();
  expect(write.calls).toMatchObject([{ input: { path: 'b' } }]);
  expect(agent.requests[1].results[1]).toContain('Nothing was written');
});

test('a change that is written with the read that it needs is dropped, and the model never sees it again', async () => {
  const [read, edit] = [tool('read_file'), tool('edit_file', { effect: 'paths' })];
  const call = (name, path) => `<tool_call>\n{"name": "${name}", "arguments": {"path":"${path}"}}\n</tool_call>`;
  const kept = `${call('read_file', 'a')}\n${call('edit_file', 'b')}`;
  const agent = await openAgent([`${kept}\n${call('edit_file', 'a')}`, 'Done'], { tools: [read, edit] });
  await agent.turn();
  expect(edit.calls).toMatchObject([{ input: { path: 'b' } }]);
  expect(agent.requests[1].body.messages.at(-2).content).toBe(kept);
});
