import { cpSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { connect, ERAS } from '../support/mcp.ts';
import { test } from '../support/test.ts';
import { CLI, ROOT } from '../support/world.ts';

const summaries = ({ results }) => results.map(({ summary }) => summary);
const statusOf = async (world, id) =>
  (await world.errand(['ps', '--all', '--json'])).json.tasks.find(({ task_id }) => task_id === id).status;

describe.each(Object.keys(ERAS))('in the protocol of %s', (era) => {
  test('a batch comes back in input order, with progress on the way', async ({ world, model }) => {
    const slow = gate('Slow is done.');
    await model({
      'Be slow': slow,
      'Write a.txt': [{ tool: 'write_file', args: { path: 'a.txt', content: 'an inner detail' } }, 'Written.'],
      'Be refused': [{ status: 400, error: 'No such model' }],
    });
    const mcp = await connect(world, { era });
    expect(mcp.client.getNegotiatedProtocolVersion()).toMatch(era);
    expect((await mcp.client.listTools()).tools.map(({ name }) => name).sort()).toEqual([
      'ask_agent',
      'control_task',
      'delegate_task',
      'list_agents',
      'read_task',
      'wait_task',
    ]);

    const progress = [];
    const tasks = JSON.stringify([{ goal: 'Be slow' }, { goal: 'Write a.txt', role: 'leaf' }, { goal: 'Be refused' }]);
    const onprogress = (update) => progress.push(update) === 2 && slow.open();
    const reply = await mcp.run(
      'delegate_task',
      { tasks, goal: '', cwd: null, wait_for_previous: true },
      { onprogress },
    );

    expect(reply.counts).toEqual({ completed: 2, failed: 1 });
    expect(reply.results).toMatchObject([
      { status: 'completed', summary: 'Slow is done.' },
      { status: 'completed', summary: 'Written.', files_modified: ['a.txt'] },
      { status: 'failed', exit_reason: 'provider_error', error: expect.stringContaining('No such model') },
    ]);
    expect(reply.next).toBeUndefined();
    expect(JSON.stringify(reply)).not.toContain('an inner detail');
    expect(progress[1].progress).toBeGreaterThan(progress[0].progress);
    expect(progress[1].message).toMatch(/^\d of 3 ended; builtin: /);
  });

  test('a host that gives up early still gets the id, then the result, and the task runs once', async ({
    world,
    model,
  }) => {
    const work = gate('Done at last.');
    const { requests } = await model(work);
    const mcp = await connect(world, { era });
    const call = { goal: 'Take a long time' };

    const giveUp = new AbortController();
    const first = mcp.call('delegate_task', call, { signal: giveUp.signal, onprogress: () => giveUp.abort() });
    await expect(first).rejects.toThrow();
    await work.reached;

    const repeat = await mcp.call('delegate_task', call);
    expect(repeat).toMatchObject({
      joined: true,
      counts: { running: 1 },
      note: expect.stringContaining('started nothing new'),
    });
    const again = await mcp.follow(repeat);
    expect(again.next).toEqual({
      tool: 'wait_task',
      arguments: { ids: [repeat.batch_id], cursor: expect.any(String) },
    });
    expect(again.next.arguments.cursor).not.toBe(repeat.next.arguments.cursor);

    work.open();
    expect(summaries(await mcp.finish(again))).toEqual(['Done at last.']);
    expect(requests).toHaveLength(1);
  });

  test('a repeat with no cancel joins the running task, but a later one is new work', async ({ world, model }) => {
    const work = gate('Done.');
    const { requests } = await model(work);
    const mcp = await connect(world, { era });
    const call = { goal: 'Take a long time' };

    const abandoned = mcp.run('delegate_task', call);
    await work.reached;
    const repeat = await mcp.call('delegate_task', call, { onprogress: work.open });
    work.open();
    expect(repeat.joined).toBe(true);
    expect((await mcp.finish(repeat)).results).toEqual((await abandoned).results);
    expect(requests).toHaveLength(1);

    expect((await mcp.run('delegate_task', call)).joined).toBeUndefined();
    expect(requests).toHaveLength(2);
  });

  test('an answer that came after its wait lapsed is mentioned once, and can be fetched', async ({ world, model }) => {
    const work = gate('A late answer.');
    await model(work);
    const mcp = await connect(world, { era, args: ['--wait', '100ms'] });
    const [{ task_id }] = (await mcp.call('delegate_task', { goal: 'Answer late' })).results;
    expect((await mcp.call('list_agents')).unfetched).toBeUndefined();

    work.open();
    await expect.poll(() => statusOf(world, task_id)).toBe('completed');
    expect((await mcp.call('list_agents')).unfetched.ended).toEqual([
      { id: task_id, status: 'completed', goal: 'Answer late' },
    ]);
    expect((await mcp.call('list_agents')).unfetched).toBeUndefined();
    expect(summaries(await mcp.call('read_task', { id: task_id }))).toEqual(['A late answer.']);
  });
});

test('the work outlives its servers, however they end, and a restarted one joins it', async ({ world, model }) => {
  const work = gate('Still here.');
  const { requests } = await model(work);
  const call = { goal: 'Take a long time' };
  for (const ending of ['EOF', 'SIGINT', 'SIGKILL']) {
    const mcp = await connect(world);
    const end = async () => {
      await work.reached;
      return ending === 'EOF' ? mcp.client.close() : process.kill(mcp.pid, ending);
    };
    let ended;
    const waiting = mcp.call('delegate_task', call, { onprogress: () => (ended ??= end()) });
    await expect(waiting).rejects.toThrow(/closed/i);
  }
  const mcp = await connect(world);
  const joined = await mcp.call('delegate_task', { ...call, background: true });
  work.open();
  expect(summaries(await mcp.finish(joined))).toEqual(['Still here.']);
  expect(requests).toHaveLength(1);
});

test("tasks can be waited for one by one, listed, steered, stopped and resumed, in Hermes's words too", async ({
  world,
  model,
}) => {
  const steered = gate({ tool: 'read_file', args: { path: world.write('a.txt', 'a') } });
  await model({
    'Ask back': ['QUESTION: v1 or v2?', ({ lastPrompt }) => `You said: ${/v\d it is/.exec(lastPrompt)}`],
    'Be steered': [steered, ({ body }) => `Steered: ${JSON.stringify(body).includes('Turn left')}`],
    'Be stopped': [{ hang: 'body' }],
  });
  const mcp = await connect(world);
  const tasks = ['Ask back', 'Be steered', 'Be stopped'].map((goal) => ({ goal }));
  const { batch_id, results } = await mcp.call('delegate_task', { tasks, background: true });
  const [asking, toSteer, toStop] = results.map(({ task_id }) => task_id);

  const first = await mcp.call('wait_task', { ids: [batch_id], until: 'any' });
  expect(first.results[0]).toMatchObject({ status: 'blocked', exit_reason: 'needs_input' });
  expect(first.next.arguments).toMatchObject({ ids: [toSteer, toStop], until: 'any' });
  expect((await mcp.call('delegate_task', { action: 'list' })).tasks).toMatchObject(tasks);

  await steered.reached;
  await mcp.call('delegate_task', { action: 'steer', subagent_id: toSteer, message: 'Turn left' });
  expect(await mcp.call('control_task', { action: 'stop', id: toStop.slice(0, 8) })).toMatchObject({
    task_ids: [toStop],
  });
  expect((await mcp.follow(first)).results[1]).toMatchObject({ status: 'interrupted', exit_reason: 'stopped' });
  steered.open();
  expect(summaries(await mcp.run('wait_task', { ids: toSteer }))).toEqual(['Steered: true']);

  const resumed = await mcp.run('control_task', { action: 'resume', id: asking, message: 'v2 it is' });
  expect(summaries(resumed)).toEqual(['You said: v2 it is']);
});

test('a long answer and a long diff are read whole, page by page, and the worktree is merged', async ({
  world,
  model,
}) => {
  world.repository({ 'README.md': 'Hello\n' });
  const long = Array.from({ length: 1500 }, (_, line) => `línea "${line}" 😀`).join('\n');
  await model([{ tool: 'write_file', args: { path: 'long.txt', content: `${long}\n` } }, long]);
  const mcp = await connect(world);
  const readOn = async (reply, field) =>
    (reply.results[0][field] ?? '') + (reply.next ? await readOn(await mcp.follow(reply), field) : '');

  const reply = await mcp.run('delegate_task', { goal: 'Write long.txt', worktree: true });
  const [{ task_id: id, cut, summary }] = reply.results;
  expect([cut, summary]).toEqual([true, expect.stringMatching(/^línea "0".*characters cut.*"1499" 😀$/s)]);
  expect(await readOn(await mcp.follow(reply), 'summary')).toBe(long);

  expect(await readOn(await mcp.call('control_task', { action: 'diff', id }), 'diff')).toContain(
    long.replace(/^/gm, '+'),
  );
  expect(world.exists('long.txt')).toBe(false);
  expect(await mcp.call('control_task', { action: 'merge', id })).toMatchObject({ counts: { merged: 1 } });
  expect(world.read('long.txt')).toBe(`${long}\n`);
});

test('--access caps callers, other flags are defaults, and bad calls are refused in words', async ({
  world,
  model,
}) => {
  const { requests } = await model([{ tool: 'write_file', args: { path: 'a.txt', content: 'a' } }, 'Tried.']);
  const env = { ERRAND_CEILING: '${ERRAND_CEILING}', ERRAND_INACTIVITY: '' };
  const mcp = await connect(world, { args: ['--access', 'read', '--model', 'from-the-flag'], env });
  const refusals = [
    ['delegate_task', { goal: 'Write a.txt', access: 'write' }, 'access_denied', /read access at most/],
    ['delegate_task', { tasks: '[{"goal": ' }, 'invalid_input', /"goal"/],
    ['delegate_task', { goal: 'x'.repeat(12_000_000) }, 'limit_exceeded', /2 MB/],
    ['ask_agent', { address: 'Nobody', message: 'Hello' }, 'unknown_agent', /no agent/],
    ['wait_task', { ids: ['0123abcd'] }, 'not_found', /0123abcd/],
    ['read_task', { id: 'é'.repeat(20_000) }, 'not_found', /éé/],
    ['control_task', { action: 'pause', id: '0123abcd' }, 'invalid_input', /steer, stop/],
    ['control_task', { action: 'stop' }, 'invalid_input', /`id`/],
  ];
  for (const [tool, input, code, message] of refusals) {
    expect((await mcp.call(tool, input)).error).toEqual({ code, message: expect.stringMatching(message) });
  }
  await expect(mcp.call('no_such_tool')).rejects.toThrow('There is no tool no_such_tool.');
  expect(requests).toEqual([]);

  expect((await mcp.run('delegate_task', { goal: 'Write a.txt' })).results[0].denied).toHaveLength(1);
  expect(world.exists('a.txt')).toBe(false);
  expect(requests[0].model).toBe('from-the-flag');
});

test("in either era a subagent is of its caller's kind, in its caller's folder", async ({ world }) => {
  const agent = (name) => ({ driver: 'command', command: ['sh', '-c', `echo ${name} in $(pwd)`] });
  world.write(
    join(world.errandHome, 'config.yaml'),
    JSON.stringify({ agents: { codex: agent('codex'), gemini: agent('gemini') } }),
  );
  for (const [era, name, kind] of [
    [2026, 'codex-mcp-client', 'codex'],
    [2025, 'gemini-cli-mcp-client', 'gemini'],
  ]) {
    const mcp = await connect(world, { era, name });
    expect(summaries(await mcp.run('delegate_task', { goal: 'Say who you are' }))).toEqual([`${kind} in ${world.cwd}`]);
  }
});

test('a child that loads errand by itself, with no variables, is held to its depth and sees only its own', async ({
  world,
}) => {
  const sdk = (path) => JSON.stringify(import.meta.resolve(`@modelcontextprotocol/client${path}`));
  const child = world.write(
    'child.mjs',
    `import { Client } from ${sdk('')};
    import { StdioClientTransport } from ${sdk('/stdio')};
    const client = new Client({ name: 'child', version: '1' });
    await client.connect(new StdioClientTransport({ command: 'node', args: [${JSON.stringify(CLI)}, 'mcp'] }));
    const call = async (name, input) => JSON.parse((await client.callTool({ name, arguments: input })).content[0].text);
    const { tools } = await client.listTools();
    const again = await call('delegate_task', { goal: 'Delegate this' });
    const itself = await call('control_task', { action: 'stop', id: process.env.ERRAND_TASK_ID });
    console.log(JSON.stringify({ tools, again, itself }));
    await client.close();`,
  );
  const settings = {
    sandbox: 'off',
    agent: 'child',
    agents: { child: { driver: 'command', command: ['node', child] } },
  };
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify(settings));

  const { json } = await world.errand(['delegate', 'Delegate this', '--json']);
  expect(JSON.parse(json.results[0].summary)).toEqual({
    tools: [],
    again: { error: { code: 'depth_exceeded', message: expect.stringContaining('Do the work yourself') } },
    itself: { error: { code: 'not_found', message: expect.any(String) } },
  });
  expect((await world.errand(['ps', '--all', '--json'])).json.tasks).toHaveLength(1);
});

test('a server outlasts a home that it cannot use at first, and an upgrade of its own files', async ({
  world,
  model,
}) => {
  await model('{"n": 1}');
  const dist = join(world.root, 'package/dist');
  cpSync(dirname(CLI), dist, { recursive: true });
  cpSync(join(ROOT, 'package.json'), join(dist, '../package.json'));
  symlinkSync(join(ROOT, 'node_modules'), join(dist, '../node_modules'));
  world.write(world.errandHome, 'not a folder');

  const mcp = await connect(world, { cli: join(dist, 'cli.js') });
  expect((await mcp.client.listTools()).tools).toHaveLength(6);
  expect((await mcp.call('list_agents')).error.message).toContain(world.errandHome);

  rmSync(world.errandHome);
  // What another build has under the same name.
  const lasting = ['cli.js', 'runner.js', 'build.json'];
  for (const name of readdirSync(dist)) if (!lasting.includes(name)) rmSync(join(dist, name), { recursive: true });
  world.write('errand.yaml', 'max_iterations: 5\n');
  const reply = await mcp.run('delegate_task', { goal: 'Count to one', output_schema: { type: 'object' } });
  expect(reply.results[0].output).toEqual({ n: 1 });
});

test('noise on stdin is passed over, stdout holds only the protocol, and EOF is a clean exit', async ({ world }) => {
  const { code, stdout } = await world.errand(['mcp'], { input: 'not json\n{"jsonrpc":"2.0"}\n[1]\n' });
  expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
});

test('errand setup writes a command that serves MCP from any folder, with no PATH', async ({ world }) => {
  const { json } = await world.errand(['setup', 'gemini', '--access', 'read', '--json']);
  const { command, args } = JSON.parse(world.read(json.files[0].path)).mcpServers.errand;
  expect([command, ...args.slice(0, 2)]).toEqual([process.execPath, CLI, 'mcp']);
  const mcp = await connect(world, { args: args.slice(2), cwd: '/', env: { PATH: '' } });
  expect((await mcp.call('list_agents')).note).toContain('nobody to ask');
  expect((await world.errand(['setup', 'gemini', '--remove', '--dry-run'])).stdout).toContain(
    "Would remove errand's entry",
  );
});
