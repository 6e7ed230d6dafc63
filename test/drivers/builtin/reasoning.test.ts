import { expect, onTestFinished, vi } from 'vitest';
import { test } from '../../support/test.ts';
import { inOrder, memoryJournal, messagesIn, openAgent, tool, WIRES } from './harness.ts';

const CLAUDE = 'anthropic/claude-sonnet-5-5';
const SCRIPT = [
  { think: 'Hmm', tool: 'look' },
  { think: 'So', text: 'Done' },
  { think: 'Again', tool: 'look' },
  'More',
];

const signaturesIn = ({ body }) => JSON.stringify(body).match(/signed-/g)?.length ?? 0;

async function firstTask(options) {
  const agent = await openAgent(SCRIPT, { model: CLAUDE, ...options });
  await agent.turn();
  return agent;
}

async function resume(entries, options) {
  const journal = memoryJournal(entries);
  const agent = await openAgent(SCRIPT, {
    model: CLAUDE,
    taskId: `task-${entries.length}`,
    session: {},
    journal,
    ...options,
  });
  expect(await agent.turn('Go on')).toEqual({ type: 'answer', text: 'More' });
  return agent;
}

test('a resume on another day, in another folder, keeps the reasoning and is told what changed', async ({ world }) => {
  const first = await firstTask({ folder: world.repository({ 'AGENTS.md': 'Use tabs' }, 'before') });
  vi.setSystemTime('2040-02-03');
  onTestFinished(() => vi.useRealTimers());
  const folder = world.repository({ 'AGENTS.md': 'Use spaces' }, 'after');

  const next = await resume(first.journal.entries, { folder });
  expect(next.refusals).toEqual([]);
  expect(next.requests.map(signaturesIn)).toEqual([2, 3]);
  expect(next.requests[0].system).toBe(first.requests[0].system);
  expect(next.requests[0].lastPrompt).toMatch(/^Go on.*Use spaces.*\/after.*2040-02-03/s);
  expect(next.requests[0].lastPrompt).not.toContain('End with a report');

  const last = await resume(next.journal.entries, { folder });
  expect(last.refusals).toEqual([]);
  expect(last.requests[0].lastPrompt).toBe('Go on');
});

test.for([
  ['whose tools have changed', (entries) => entries, { tools: [tool('look'), tool('write')] }],
  [
    'stored without its system prompt',
    (entries) => entries.filter(({ type }) => type !== 'system'),
    { instructions: 'New' },
  ],
])('a conversation %s loses its earlier reasoning, once', async ([, stored, options]) => {
  const next = await resume(stored((await firstTask()).journal.entries), options);
  expect(next.refusals).toEqual([expect.stringContaining('bound to a different conversation')]);
  expect(next.requests.map(signaturesIn)).toEqual([0, 1]);
  expect((await resume(next.journal.entries, options)).refusals).toEqual([]);
});

test.for(WIRES.slice(1))("over $dialect, another account's signatures are left out", async ({ model }) => {
  const { entries } = (await firstTask({ model })).journal;
  const next = await resume(JSON.parse(JSON.stringify(entries).replaceAll('signed-', 'foreign-')), { model });
  expect(next.refusals).toHaveLength(1);
});

test('a refusal that leaving out the reasoning does not mend ends the turn', async () => {
  const error = {
    error: { message: 'Provider returned error', metadata: { raw: 'Invalid `signature` in `thinking` block' } },
  };
  const agent = await openAgent(inOrder(SCRIPT[0], { status: 400, error }), { model: 'openrouter/anthropic/claude' });
  expect(await agent.turn()).toMatchObject({ reason: 'provider_error' });
  expect(agent.requests.map(({ body }) => JSON.stringify(body).includes('Hmm'))).toEqual([false, true, false]);
});

test('the wrap-up, and a resume after it, keep the reasoning', async () => {
  const first = await firstTask({ settings: { max_iterations: 1 } });
  expect(messagesIn(first.events)).toEqual(['Done']);
  expect([first.refusals, (await resume(first.journal.entries)).refusals]).toEqual([[], []]);
});

test('a summary starts again from the current system prompt', async () => {
  const tools = [tool('look', { run: () => 'words '.repeat(2000) })];
  const { entries } = (await firstTask({ tools })).journal;
  const crowded = entries.map((entry) => (entry.type === 'reply' ? { ...entry, tokens: 9000 } : entry));
  const options = { model: CLAUDE, tools, entry: { context_window: 10_000 }, instructions: 'New instructions' };
  const next = await openAgent(inOrder('My notes', 'More'), {
    ...options,
    taskId: 'task-2',
    journal: memoryJournal(crowded),
  });
  await next.turn();
  expect(next.requests[1].system).toContain('New instructions');
});

test('a call that Gemini wrote as text, and so did not sign, is accepted back', async () => {
  const agent = await openAgent(['{"name": "look", "arguments": {}}', 'Done'], { model: 'google/gemini-flash-latest' });
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'Done' });
  expect(agent.refusals).toEqual([]);
});
