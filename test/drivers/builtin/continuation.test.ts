import { expect, test } from 'vitest';
import { memoryJournal, openAgent, tool } from './harness.ts';

const RESTARTED = 'errand was restarted.';

const toolSet = () => [tool('shell', { effect: 'any' }), tool('look'), tool('delegate_task', { repeatable: true })];

/** The journal of a whole run, and the tools that it used. */
async function record(script, options) {
  const tools = toolSet();
  const agent = await openAgent(script, { tools, ...options });
  await agent.turn('The goal');
  return { entries: agent.journal.entries, tools };
}

async function continueFrom(entries, script, options) {
  const tools = toolSet();
  const agent = await openAgent(script, {
    tools,
    journal: memoryJournal(entries),
    session: {},
    recovering: true,
    ...options,
  });
  return { ...agent, tools, end: await agent.turn(RESTARTED) };
}

const upTo = (entries, type) => entries.slice(0, entries.findIndex((entry) => entry.type === type) + 1);

test('the stored format stays as it was released', async () => {
  const { entries } = await record([
    { think: 'Hmm', tool: 'shell', args: { what: 'ls' }, id: 'c1' },
    { text: 'Do', truncated: true },
    'ne',
  ]);
  const reply = { type: 'reply', model: 'local-model', tokens: 120 };
  expect(entries).toEqual([
    { type: 'prompt', task: 'task-1', text: 'The goal' },
    { type: 'system', sections: expect.any(Object) },
    {
      ...reply,
      parts: [
        { type: 'reasoning', text: 'Hmm', meta: { field: 'reasoning_content' } },
        { type: 'call', id: 'c1', name: 'shell', input: { what: 'ls' } },
      ],
    },
    { type: 'started', id: 'c1' },
    { type: 'result', id: 'c1', text: 'shell ran' },
    { ...reply, parts: [{ type: 'text', text: 'Do' }], unfinished: 'cut' },
    { type: 'note', text: expect.any(String) },
    { ...reply, parts: [{ type: 'text', text: 'ne' }] },
  ]);
});

test('a crash after any entry repeats no command and still ends with the whole answer', async () => {
  const calls = [{ tool: 'look' }, { tool: 'shell' }, { tool: 'delegate_task' }, { tool: 'shell' }];
  const script = [{ calls }, { text: 'All ', truncated: true }, 'done'];
  const { entries } = await record(script);
  for (let kept = 1; kept <= entries.length; kept++) {
    const survived = entries.slice(0, kept);
    const { end, tools, requests } = await continueFrom(survived, script);
    const replies = survived.filter(({ type }) => type === 'reply').length;
    expect(end).toEqual({ type: 'answer', text: 'All done' });
    expect(tools[0].calls).toHaveLength(replies === 0 ? 2 : 0);
    expect(requests).toHaveLength(3 - replies);
    for (const { prompt, body } of requests) {
      expect(prompt).toContain('The goal');
      expect(body.messages.at(-1).role).not.toBe('assistant');
    }
    if (requests.length > 0) expect(requests.at(-1).results).toHaveLength(4);
  }
});

test('a call in flight is of unknown effect, and the one behind it never started', async () => {
  const { entries } = await record([{ calls: [{ tool: 'shell' }, { tool: 'shell' }] }, 'Done']);
  const { requests } = await continueFrom(upTo(entries, 'started'), 'Done');
  expect(requests[0].results).toEqual([expect.stringContaining('unknown'), expect.stringContaining('never started')]);
  expect(requests[0].lastPrompt).toBe(RESTARTED);
});

test('a delegation in flight is run again with its key, but only by its own task after a crash', async () => {
  const { entries, tools } = await record([{ tool: 'delegate_task' }, 'Done']);
  const inFlight = upTo(entries, 'started');
  expect((await continueFrom(inFlight, 'Done')).tools[2].calls).toEqual(tools[2].calls);
  for (const recovering of [false, true]) {
    const resumed = await continueFrom(inFlight, 'Done', { taskId: 'task-2', recovering });
    expect(resumed.tools[2].calls).toEqual([]);
    expect(resumed.requests[0].results).toEqual([expect.stringContaining('unknown')]);
  }
});

test("neither an earlier task's answer nor a wrap-up passes for the final answer after a crash", async () => {
  const earlier = await record(['Old answer']);
  const next = await continueFrom(earlier.entries, 'New answer', { taskId: 'task-2' });
  expect(next.end.text).toBe('New answer');

  const options = { settings: { max_iterations: 1 } };
  const limited = await record([{ tool: 'look' }, 'Wrap-up'], options);
  expect((await continueFrom(limited.entries, 'Wrap-up', options)).end.reason).toBe('max_iterations');
});

test('only a call that can change something waits for the journal, before and after', async () => {
  const commits = [];
  const journal = { read: () => [], append: () => new Promise((resolve) => commits.push(resolve)) };
  const tools = toolSet();
  const agent = await openAgent([{ tool: 'look' }, { tool: 'shell' }, 'Done'], { tools, journal });
  const commitAll = () => commits.splice(0).map((commit) => commit());
  const turn = agent.turn();
  await expect.poll(() => commits).toHaveLength(6);
  expect(tools.map(({ calls }) => calls.length)).toEqual([0, 1, 0]);
  commitAll();
  await expect.poll(() => agent.eventsOf('tool_end')).toHaveLength(2);
  expect(agent.requests).toHaveLength(2);
  commitAll();
  expect(await turn).toEqual({ type: 'answer', text: 'Done' });
});

test('a journal that cannot be written stops the task before it changes anything', async () => {
  const journal = { read: () => [], append: () => Promise.reject(new Error('The disk is full')) };
  const tools = toolSet();
  const agent = await openAgent([{ tool: 'shell' }], { tools, journal });
  expect(await agent.turn()).toMatchObject({ type: 'failure', error: 'The disk is full' });
  expect(tools[0].calls).toEqual([]);
});

test('a conversation that is gone starts over with a warning', async () => {
  const { end, eventsOf } = await continueFrom([], 'Done', { recovering: false });
  expect(end.text).toBe('Done');
  expect(eventsOf('warning')).toMatchObject([{ text: expect.stringContaining('no longer stored') }]);
});
