import { describe, expect, test } from 'vitest';
import { AT_ONCE, inOrder, KEYS, memoryJournal, messagesIn, openAgent, tool, WIRES } from './harness.ts';

describe.each(WIRES)('over $dialect', ({ dialect, model, keyVariable }) => {
  const open = (script, options) => openAgent(script, { model, ...options });

  test('calls tools, streams and answers, with only its own key', async () => {
    const look = tool('look', { run: ({ what }) => `saw ${what}` });
    const calls = ['a', 'b'].map((what) => ({ tool: 'look', args: { what } }));
    const answer = { text: ['All ', 'dóne ✓'], usage: { input: 300, cached: 100, output: 7 } };
    const agent = await open([{ think: 'Hmm', text: 'Looking.', calls }, answer], { tools: [look] });

    expect(await agent.turn()).toEqual({ type: 'answer', text: 'All dóne ✓' });
    expect(agent.requests[1]).toMatchObject({ dialect, prompt: 'Do the job', results: ['saw a', 'saw b'] });
    expect(messagesIn(agent.events)).toEqual(['Looking.', 'All dóne ✓']);
    expect(agent.eventsOf('reasoning')).toEqual([{ type: 'reasoning', text: 'Hmm' }]);
    expect(agent.eventsOf('working')).not.toEqual([]);
    expect(agent.eventsOf('session')).toHaveLength(1);
    expect(agent.eventsOf('usage')[1]).toMatchObject({ requests: 1, input: 300, cachedInput: 100, output: 7 });
    expect(JSON.stringify(agent.requests[0]).match(/dummy-\w+/g)).toEqual([KEYS[keyVariable]]);
    expect(JSON.stringify([agent.journal.entries, agent.events])).not.toContain('dummy-');
  });

  test('gives reasoning back to its own model, from the journal too, and to no other', async () => {
    const mark = dialect === 'chat' ? '"reasoning_content":"Hmm"' : 'signed-';
    const first = await open([{ think: 'Hmm', tool: 'look' }, 'Done']);
    await first.turn();
    expect(JSON.stringify(first.requests[1].body)).toContain(mark);

    for (const other of WIRES) {
      const journal = memoryJournal(first.journal.entries);
      const next = await openAgent('More', { model: other.model, taskId: 'task-2', journal, session: {} });
      expect(await next.turn('Go on')).toEqual({ type: 'answer', text: 'More' });
      const [request] = next.requests;
      expect(request).toMatchObject({ prompt: 'Do the job', lastPrompt: 'Go on', turn: 2, results: ['look ran'] });
      if (other.model === model) expect(JSON.stringify(request.body)).toContain(mark);
      else expect(JSON.stringify(request.body)).not.toMatch(/signed-|Hmm/);
    }
  });

  test.each([
    ['a dropped connection', { cut: true }],
    ['a stream that ends early', { cut: 'clean' }],
    ['an error in the stream', { error: 'Something broke' }],
    ['a content filter', { filtered: true }],
  ])('voids the text before %s, and tries again', async (_, fault) => {
    const agent = await open(inOrder({ text: 'Half an ans', ...fault }, 'Whole'));
    expect(await agent.turn()).toEqual({ type: 'answer', text: 'Whole' });
    expect(messagesIn(agent.events)).toEqual(['Whole']);
    expect(agent.requests.map(({ turn }) => turn)).toEqual([0, 0]);
    expect(agent.eventsOf('usage').map(({ requests }) => requests)).toEqual([1, 1]);
  });

  test('joins an answer that the output limit cut', async () => {
    const agent = await open([{ text: 'One, t', truncated: true }, { text: 'wo, ', truncated: true }, 'three']);
    expect(await agent.turn()).toEqual({ type: 'answer', text: 'One, two, three' });
    expect(messagesIn(agent.events)).toEqual(['One, two, three']);
  });

  test('nudges once after an empty answer', async () => {
    const mended = await open([{ think: 'Hmm' }, 'Here it is']);
    expect(await mended.turn()).toEqual({ type: 'answer', text: 'Here it is' });
    const mute = await open([{ text: ' \n' }]);
    expect(await mute.turn()).toEqual({ type: 'answer', text: '' });
    expect(mute.requests).toHaveLength(2);
  });

  test('forbids calls in the wrap-up at the turn limit, but still sends the tools', async () => {
    const script = ({ tools }) => (tools.length > 0 ? { tool: 'look' } : 'Got halfway');
    const agent = await open(script, { settings: { max_iterations: 2 } });
    expect(await agent.turn()).toMatchObject({ type: 'failure', reason: 'max_iterations' });
    expect(agent.requests.map(({ tools }) => tools)).toEqual([
      ['look', 'report_blocked'],
      ['look', 'report_blocked'],
      [],
    ]);
    expect(agent.requests[2].body.tools).toEqual(agent.requests[1].body.tools);
    expect(messagesIn(agent.events)).toEqual(['Got halfway']);
  });

  test('retries a busy server, but not a refused key', async () => {
    const agent = await open(inOrder({ status: 429, headers: AT_ONCE }, { status: 401, error: 'Unknown key.' }));
    const end = await agent.turn();
    expect(end).toMatchObject({ type: 'failure', reason: 'provider_error' });
    expect(end.error).toContain(`HTTP 401: Unknown key. Check the key in ${keyVariable}`);
    expect(agent.requests).toHaveLength(2);
  });

  test('takes no ping for progress, and hangs up on an abort', async () => {
    const agent = await open([{ hang: 'ping' }]);
    const turn = agent.turn();
    await expect.poll(() => agent.requests[0]?.pings).toBeGreaterThan(1);
    agent.abort();
    expect(await turn).toEqual({ type: 'aborted' });
    expect(agent.events.map(({ type }) => type)).toEqual(['session', 'usage']);
    await expect.poll(() => agent.requests[0].closed).toBe(true);
  });
});

test("marks Anthropic's cache at the system prompt and the last two ends", async () => {
  const agent = await openAgent([{ tool: 'look' }, { tool: 'look' }, 'Done'], { model: 'anthropic/claude-sonnet-4-5' });
  await agent.turn();
  const { system, messages } = agent.requests[2].body;
  expect(system[0].cache_control).toEqual({ type: 'ephemeral' });
  expect(messages.map(({ content }) => 'cache_control' in content.at(-1))).toEqual([false, false, true, false, true]);
});

test('has OpenAI store nothing', async () => {
  const agent = await openAgent([{ think: 'Hmm', text: 'Looking', tool: 'look' }, 'Done'], { model: 'openai/gpt-5' });
  await agent.turn();
  const { body } = agent.requests[1];
  expect(body).toMatchObject({ store: false, include: ['reasoning.encrypted_content'], prompt_cache_key: 'task-1' });
  expect(JSON.stringify(body)).not.toContain('item_reference');
});
