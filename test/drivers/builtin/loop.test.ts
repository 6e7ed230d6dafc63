import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { describe, expect, test } from 'vitest';
import { AT_ONCE, inOrder, messagesIn, openAgent, serve, tool } from './harness.ts';

const never = () => new Promise(() => {});

describe('tool calls', () => {
  test('that change something run alone, in order', async () => {
    const tools = [tool('look'), tool('delegate_task'), tool('write', { effect: 'paths' })];
    const calls = ['look', 'delegate_task', 'write', 'write', 'look'].map((name, index) => ({
      tool: name,
      id: `c${index}`,
    }));
    const agent = await openAgent([{ calls }, 'Done'], { tools });
    await agent.turn();
    const order = agent.events.flatMap(({ type, id }) =>
      type === 'tool_start' ? `+${id}` : type === 'tool_end' ? `-${id}` : [],
    );
    expect(order.slice(4).join(' ')).toBe('+c2 -c2 +c3 -c3 +c4 -c4');
  });

  test('that read or delegate run together, and give their results in the order of the calls', async () => {
    let release;
    const released = new Promise((resolve) => {
      release = resolve;
    });
    const tools = [
      tool('delegate_task', { run: () => released }),
      tool('look', { run: () => release('slow') ?? 'quick' }),
    ];
    const agent = await openAgent([{ calls: [{ tool: 'delegate_task' }, { tool: 'look' }] }, 'Done'], { tools });
    await agent.turn();
    expect(agent.requests[1].results).toEqual(['slow', 'quick']);
  });

  test('that may change anything wait until changes can be measured', async () => {
    const order = [];
    const tools = [
      tool('look', { run: () => String(order.push('look')) }),
      tool('shell', { effect: 'any', run: () => String(order.push('shell')) }),
    ];
    const beforeChanges = () => new Promise(setImmediate).then(() => order.push('baseline'));
    const agent = await openAgent([{ tool: 'look' }, { tool: 'shell' }, 'Done'], { tools, beforeChanges });
    await agent.turn();
    expect(order).toEqual(['look', 'baseline', 'shell']);
  });

  test('get ids and keys of their own when the model reuses an id', async () => {
    const look = tool('look');
    const call = { tool: 'look', id: 'call_0' };
    const agent = await openAgent([{ calls: [call, call] }, call, 'Done'], { tools: [look] });
    await agent.turn();
    expect(new Set(look.calls.map(({ key }) => key)).size).toBe(3);
    expect(new Set(agent.requests[2].body.messages.flatMap((message) => message.tool_call_id ?? [])).size).toBe(3);
  });

  test.each([
    ['broken JSON', { tool: 'look', args: '{"what": ' }, /one JSON object.*You sent: \{"what":/],
    ['a list for arguments', { tool: 'look', args: [1] }, /got a list/],
    ['an unknown tool', { tool: 'rm -rf' }, /no tool "rm -rf"\. Your tools: look, fussy/],
    ['arguments that the tool refuses', { tool: 'fussy' }, /what is required/],
    ['a cut at the output limit', { tool: 'look', args: '{"what": "a lo', truncated: true }, /cut off.*smaller/],
    ['deep nesting', { tool: 'look', args: `{"what": ${'['.repeat(100_000)}` }, /nested more than 100 deep/],
  ])('with %s go back as errors', async (_, step, error) => {
    const look = tool('look');
    const fussy = tool('fussy', { run: () => Promise.reject(new Error('what is required')) });
    const agent = await openAgent([step, 'Mended'], { tools: [look, fussy] });
    expect(await agent.turn()).toEqual({ type: 'answer', text: 'Mended' });
    expect(agent.requests[1].results).toEqual([expect.stringMatching(error)]);
    expect(agent.eventsOf('tool_end')).toMatchObject([{ failed: true }]);
    expect(look.calls).toEqual([]);
    // A server would refuse the conversation if it held the call as it was made.
    const [{ function: sent }] = agent.requests[1].body.messages[2].tool_calls;
    expect(sent).toEqual({ name: expect.stringMatching(/^[\w-]+$/), arguments: '{}' });
  });

  test.each(['ReadIt', 'functions.read_it', 'read-it', 'read_it<|channel|>commentary'])(
    'to %s reach read_it',
    async (name) => {
      const agent = await openAgent([{ tool: name }, 'Done'], { tools: [tool('read_it')] });
      await agent.turn();
      expect(agent.requests[1].results).toEqual(['read_it ran']);
    },
  );

  test('to a tool that access withholds are denied', async () => {
    const options = { settings: { access: 'read' }, functions: { builtinTools: true } };
    const agent = await openAgent([{ tool: 'write_file' }, 'Done'], options);
    await agent.turn();
    expect(agent.eventsOf('denied')).toMatchObject([{ text: expect.stringContaining('access: write') }]);
  });
});

describe('steering', () => {
  test('reaches the next request, after the results', async () => {
    let delivered;
    const onEvent = ({ type }) => {
      if (type === 'tool_start') delivered = agent.session.steer('Use v2');
    };
    const agent = await openAgent([{ tool: 'look' }, 'Done'], { onEvent });
    await agent.turn();
    expect(await delivered).toBe(true);
    expect(agent.requests[1].body.messages.slice(-2)).toMatchObject([
      { role: 'tool' },
      { role: 'user', content: 'Use v2' },
    ]);
  });

  test.each([
    [50, 'With v2', true],
    [1, 'With v1', false],
  ])('during the final answer, with %i turns allowed, ends on "%s"', async (max_iterations, text, seen) => {
    let delivered;
    const onEvent = ({ type }) => {
      if (type === 'text') delivered ??= agent.session.steer('Use v2');
    };
    const agent = await openAgent(['With v1', 'With v2'], { onEvent, settings: { max_iterations } });
    expect(await agent.turn()).toEqual({ type: 'answer', text });
    expect(await delivered).toBe(seen);
    expect(await agent.session.steer('Too late')).toBe(false);
  });
});

describe('the turn limit', () => {
  test('counts across the turns of a task, and starts over for the next task', async () => {
    const settings = { max_iterations: 2 };
    const agent = await openAgent(['One', 'Two', 'Wrap-up'], { settings });
    expect([await agent.turn(), await agent.turn()]).toMatchObject([{ text: 'One' }, { text: 'Two' }]);
    expect(await agent.turn()).toMatchObject({ reason: 'max_iterations' });
    const next = await openAgent('Fresh', { settings, taskId: 'task-2', journal: agent.journal });
    expect(await next.turn()).toEqual({ type: 'answer', text: 'Fresh' });
  });

  test.each([{ tool: 'look' }, { status: 400 }])('holds when the wrap-up is %o', async (wrapUp) => {
    const look = tool('look');
    const agent = await openAgent([{ tool: 'look' }, wrapUp], { tools: [look], settings: { max_iterations: 1 } });
    expect(await agent.turn()).toMatchObject({ reason: 'max_iterations' });
    expect(look.calls).toHaveLength(1);
  });
});

describe('an abort', () => {
  test.each(['usage', 'tool_start', 'tool_end'])('inside the %s event stops all further work', async (at) => {
    const look = tool('look');
    const onEvent = ({ type }, controller) => type === at && controller.abort();
    const agent = await openAgent([{ tool: 'look' }], { tools: [look], onEvent });
    expect(await agent.turn()).toEqual({ type: 'aborted' });
    expect(agent.eventsOf('usage')).toHaveLength(1);
    expect(look.calls).toHaveLength(at === 'tool_end' ? 1 : 0);
  });

  test('ends the turn although a tool ignores it', async () => {
    const deaf = tool('deaf', { run: never });
    const agent = await openAgent([{ tool: 'deaf' }], { tools: [deaf] });
    const turn = agent.turn();
    await expect.poll(() => deaf.calls).toHaveLength(1);
    agent.abort();
    expect(await turn).toEqual({ type: 'aborted' });
  });
});

test('a retry while a cut answer is continued keeps its first part', async () => {
  const agent = await openAgent(inOrder({ text: 'One, ', truncated: true }, { text: 'tw', cut: true }, 'two'));
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'One, two' });
  expect(messagesIn(agent.events)).toEqual(['One, two']);
});

test("a caller's model object does the work, with retries, and needs no key", async () => {
  const server = await serve(inOrder({ status: 503, headers: AT_ONCE }, { tool: 'look' }, 'Done'));
  const object = createOpenAICompatible({ name: 'mine', baseURL: `${server.url}/mine` })('my-model');
  const agent = await openAgent(undefined, { server, object, env: {} });
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'Done' });
  expect(server.requests[2]).toMatchObject({ path: '/mine/chat/completions', results: ['look ran'] });
  expect(agent.eventsOf('backoff')[0].ms).toBeLessThan(3);
});

test('a cut answer goes on while it says something new, and ends as looping once it only repeats itself', async () => {
  const counting = (from) => ({ text: Array.from({ length: 100 }, (_, n) => from + n).join(), truncated: true });
  const stuck = { text: 'Raises ValueError. '.repeat(30), truncated: true };
  const agent = await openAgent([counting(0), counting(100), stuck, stuck, 'Never asked for']);
  expect(await agent.turn()).toMatchObject({ type: 'failure', reason: 'looping' });
  expect(agent.requests).toHaveLength(4);
});
