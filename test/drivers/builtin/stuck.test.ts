import { expect } from 'vitest';
import { batch } from '../../support/steps.ts';
import { test } from '../../support/test.ts';
import { memoryJournal, openAgent, tool, WIRES } from './harness.ts';

const blocked = (args, more) => ({ tool: 'report_blocked', args, ...more });
const NO_FILE = 'The file does not exist';

test.for([
  [{ reason: NO_FILE }, 'gave_up', NO_FILE],
  [{ reason: NO_FILE, question: 'N/A' }, 'gave_up', NO_FILE],
  [{ reason: NO_FILE, question: 'Which\nfile?' }, 'needs_input', 'Which file?'],
  [{ question: 'Which file?' }, 'needs_input', 'Which file?'],
])('%o ends the turn as %s, with no further request', async ([args, reason, error]) => {
  const agent = await openAgent([blocked(args, { text: 'I looked.' })], { settings: { max_iterations: 1 } });
  expect(await agent.turn()).toEqual({
    type: 'answer',
    text: expect.stringMatching(/^I looked\.\n\n.*file/s),
    stuck: { reason, error },
  });
  expect(agent.requests).toHaveLength(1);
  expect(agent.requests[0].system).toContain('call report_blocked');
});

test('a call that gives no reason goes back', async () => {
  const agent = await openAgent([blocked({}), 'Done after all']);
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'Done after all' });
  expect(agent.requests[1].results).toEqual([expect.stringContaining('"reason" is missing')]);
});

test.for(WIRES)('over $dialect, a resume answers the question', async ({ model }) => {
  const script = [{ think: 'Hmm', calls: [blocked({ question: 'Which?' }), { tool: 'look' }] }, 'Done'];
  const first = await openAgent(script, { model });
  await first.turn();
  const next = await openAgent(script, { model, taskId: 'task-2', journal: first.journal, session: {} });
  expect(await next.turn('The second')).toEqual({ type: 'answer', text: 'Done' });
  expect(next.requests[0]).toMatchObject({ lastPrompt: 'The second', results: [expect.any(String), 'look ran'] });
  expect(next.refusals).toEqual([]);
});

test('a crash before or after the result of the call changes nothing', async () => {
  const first = await openAgent([blocked({ reason: NO_FILE })]);
  const end = await first.turn();
  for (const kept of [first.journal.entries, first.journal.entries.slice(0, -1)]) {
    const agent = await openAgent('Never asked for', { journal: memoryJournal(kept), recovering: true, session: {} });
    expect(await agent.turn('errand was restarted.')).toEqual(end);
  }
});

test('a steer that is waiting gets the agent going again', async () => {
  const onEvent = ({ type }) => type === 'tool_start' && agent.session.steer('It is in docs/');
  const agent = await openAgent([blocked({ reason: NO_FILE }), 'Found it'], { onEvent });
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'Found it' });
});

test("a caller's own tool of that name keeps it", async () => {
  const own = tool('report_blocked');
  const script = [blocked({ reason: 'Mine' }), { tool: 'errand_report_blocked', args: { reason: NO_FILE } }];
  const agent = await openAgent(script, { tools: [own] });
  expect(await agent.turn()).toMatchObject({ stuck: { error: NO_FILE } });
  expect(own.calls).toHaveLength(1);
  expect(agent.requests[0].system).toContain('call errand_report_blocked');
});

test('the task ends blocked, whatever its access and schema', async ({ world, model }) => {
  await model([blocked({ reason: NO_FILE })]);
  const task = { goal: 'Read the missing file', access: 'read', output_schema: { type: 'object' } };
  const { json } = await batch(world, { tasks: [task] });
  expect(json.results).toMatchObject([{ status: 'blocked', exit_reason: 'gave_up', error: NO_FILE }]);
});
