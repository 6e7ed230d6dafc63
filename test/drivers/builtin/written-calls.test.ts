import { expect, test } from 'vitest';
import { writtenCalls } from '../../../src/drivers/builtin/tool-call-repair.ts';
import { messagesIn, openAgent, tool } from './harness.ts';

const CALL = '{"name": "look", "arguments": {"what": "a"}}';
const LOOK = { name: 'look', arguments: '{"what":"a"}' };
const read = (text) => writtenCalls(text, (name) => name === 'look');

test.each([
  [`<tool_call>\n${CALL}\n</tool_call>`, 1],
  [`<tool_call>${CALL}</tool_call>\n<tool_call>${CALL}`, 2],
  [`<tool_call>[${CALL}, ${CALL},]</tool_call>`, 2],
  ['<tool_call>[]</tool_call>', 0],
  [`[TOOL_CALLS][${CALL}]`, 1],
  [`<|python_tag|>${CALL.replace('arguments', 'parameters')}`, 1],
  [CALL, 1],
  [`\`\`\`json\n{"type": "function", "function": ${CALL}}\n\`\`\``, 1],
])('%j is %i calls', (text, count) => {
  expect(read(text)).toMatchObject({ prose: '', calls: Array(count).fill(LOOK) });
});

test.each([
  `Send ${CALL}`,
  `The log has <tool_call>${CALL}</tool_call> in it.`,
  `The format is:\n\`\`\`\n<tool_call>${CALL}`,
  'Calls start with <tool_call> and then JSON.',
  CALL.replace('look', 'Ada'),
  '{"name": "look"}',
  '{"name": "look", "description": "Looks", "parameters": {}}',
  '[]',
])('%j is an answer', (text) => expect(read(text)).toBeUndefined());

test('a written call runs, a broken one goes back as an error, and neither is a message', async () => {
  const look = tool('look');
  const script = [
    `I will look.\n<tool_call>${CALL}</tool_call>`,
    `<tool_call>${CALL.slice(0, -1)}</tool_call>`,
    'Done',
  ];
  const agent = await openAgent(script, { tools: [look] });
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'Done' });
  expect(look.calls).toMatchObject([{ input: { what: 'a' } }]);
  expect(agent.requests[2].results).toEqual(['look ran', expect.stringContaining('must be one JSON object')]);
  expect(messagesIn(agent.events)).toEqual(['I will look.', 'Done']);
});
