import { expect, test } from 'vitest';
import { writtenCalls } from '../../../src/drivers/builtin/written-calls.ts';
import { messagesIn, openAgent, tool } from './harness.ts';

const CALL = '{"name": "look", "arguments": {"what": "a"}}';
const LOOK = { name: 'look', arguments: '{"what":"a"}' };
const REPORT = 'I have read every file. '.repeat(20);
const fenced = (text) => `\`\`\`json\n${text}\n\`\`\``;
const isTool = (name) => name === 'look';
const read = (text) => writtenCalls(text, { isTool, isExactTool: isTool, isAskedFor: (name) => name === 'Ada' });

test.each([
  [`<tool_call>\n${CALL}\n</tool_call>`, 1],
  [`<tool_call>${CALL}</tool_call>\n<tool_call>${CALL}`, 2],
  [`<tool_call>[${CALL}, ${CALL},]</tool_call>`, 2],
  [`<tool_call>${CALL}\n${CALL}</tool_call>`, 2],
  ['<tool_call>[]</tool_call>', 0],
  [`<tool_call>\n${CALL}\n<tool_call>`, 1],
  [`[TOOL_CALLS][${CALL}]`, 1],
  [`<|python_tag|>${CALL.replace('arguments', 'parameters')}`, 1],
  [`<tool_call>${CALL}</tool_call>\nIt shows that a is fine.\n<tool_call>${CALL}</tool_call>`, 1],
  [`<tool_call>${CALL.replaceAll('"', "'")}</tool_call>\n`.repeat(3), 3],
  [CALL, 1],
  [fenced(`{"type": "function", "function": ${CALL}}`), 1],
  [CALL.replaceAll('"', "'"), 1],
  ['{name: "look", arguments: {what: "a"}}', 1],
  [`${CALL}\n${CALL}\n${CALL}`, 3],
  [`${CALL}; ${CALL}`, 2],
  [`${fenced(CALL)}\n\n${fenced(CALL)}`, 2],
  [fenced(`<tool_call>${CALL}</tool_call>`), 1],
  [`<function_call>${CALL}</function_call>`, 1],
  [`{"tool_calls": [{"id": "1", "function": ${CALL}}]}`, 1],
  ['{"tool": "look", "args": {"what": "a"}}', 1],
])('%j is %i calls', (text, count) => {
  expect(read(text)).toMatchObject({ prose: '', mayRun: true, calls: Array(count).fill(LOOK) });
});

test.each([
  `I will look.\n${fenced(CALL)}`,
  `${REPORT}\nNext: ${CALL}`,
  `${CALL}\n${REPORT}`,
  `The format is:\n\`\`\`\n<tool_call>${CALL}`,
  `Let me look.\n${fenced(CALL)}\nThat will show it.`,
  '<function=look>{"what": "a"}</function>',
  '<tool_call>\n<function=look>\n<parameter=what>a</parameter>\n</function>\n</tool_call>',
  '<tool_call>look\n<arg_key>what</arg_key><arg_value>a</arg_value></tool_call>',
  '[TOOL_CALLS]look[ARGS]{"what": "a"}',
  '<invoke name="look"><parameter name="what">a</parameter></invoke>',
  'Thought: I should look.\nAction: look\nAction Input: a',
  '[look(what="a")]',
  fenced('print(default_api.look(what="a"))'),
  'look {"what": "a"}',
  '<look><what>a</what></look>',
])('%j is a call that must be made again', (text) => {
  expect(read(text)).toMatchObject({ mayRun: false, calls: [{ name: 'look' }] });
});

test.each([
  `Send ${CALL}`,
  `The log has <tool_call>${CALL}</tool_call> in it.`,
  `The format is \`<tool_call>${CALL}\`.`,
  'Calls start with <tool_call> and then JSON.',
  CALL.replace('look', 'Ada'),
  '{"name": "look"}',
  fenced('{"name": "look", "version": …}'),
  '{"name": "look", "description": "Looks", "parameters": {}}',
  '{"name": "Bob", "args": ["-l"]}',
  JSON.stringify({ note: `<tool_call>${CALL}` }),
  `${REPORT}\n${fenced(CALL)}\nThat is the format.`,
  `${REPORT}\n${fenced('look(what="a")')}`,
  'It is called as `look(what="a")`.',
  'look(what) returns a list.',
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
  // They go back as text, because such a server's chat template may leave real calls out.
  expect(agent.requests[2].body.messages.slice(2)).toEqual([
    { role: 'assistant', content: script[0] },
    { role: 'user', content: expect.stringContaining('<tool_response>\nlook ran\n</tool_response>') },
    { role: 'assistant', content: script[1] },
    { role: 'user', content: expect.stringContaining('must be one JSON object') },
  ]);
  expect(messagesIn(agent.events)).toEqual(['I will look.', 'Done']);
});

test.each([
  ['in a notation that is not read', '[look(what="a")]', /did not run.*\{"name": "look", "arguments".*"what"/],
  ['with words around it', `I will look.\n${fenced(CALL)}`, /did not run/],
  ['that is cut short', CALL.slice(0, -2), /must be one JSON object/],
  ['to a tool that does not exist', CALL.replace('look', 'peek'), /no tool "peek"/],
  ['to such a tool, in another notation', '<function=peek>{}</function>', /did not run.*no tool "peek"/],
])('a call %s goes back, and is no answer even when the turns run out', async (_, text, problem) => {
  const look = tool('look');
  const agent = await openAgent(text, { tools: [look], settings: { max_iterations: 2 } });
  expect(await agent.turn()).toMatchObject({ type: 'failure', reason: 'max_iterations' });
  expect(agent.requests[1].body.messages.at(-1).content).toMatch(problem);
  expect(look.calls).toEqual([]);
});

test('a call that is sent back is stored without its arguments, so that it cannot run after a crash', async () => {
  const agent = await openAgent([`I will look.\n${CALL}`, 'Done']);
  await agent.turn();
  expect(agent.journal.entries.find(({ type }) => type === 'reply').parts.at(-1).input).toEqual({});
});

test('a call that begins in the continuation of a cut reply is no answer', async () => {
  const agent = await openAgent([{ text: 'I will ', truncated: true }, `look.\n<tool_call>${CALL}`, 'Done']);
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'Done' });
});

test.each([
  ['a schema that has those fields', CALL, { outputSchema: { required: ['name', 'arguments'] } }, true],
  ['a schema that has not', CALL, { outputSchema: { type: 'object' } }, false],
  ['any schema, if it names no tool', CALL.replace('look', 'peek'), { outputSchema: { type: 'object' } }, true],
  ['a goal that names it', CALL.replace('look', 'get_weather'), {}, true],
])('whether JSON in the shape of a call answers %s', async (_, text, spec, isAnswer) => {
  const agent = await openAgent([text, '{}'], { spec });
  expect((await agent.turn('Write a request for get_weather')).text).toBe(isAnswer ? text : '{}');
});
