import { join } from 'node:path';
import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { connect } from '../support/mcp.ts';
import { addProjects } from '../support/projects.ts';
import { test } from '../support/test.ts';

const ask = async (world, args, cwd?) => (await world.errand(['ask', ...args, '--json'], { cwd })).json;
const stateOf = async (world, address) =>
  (await world.errand(['agents', '--json'])).json.agents.find((agent) => agent.address === address);
const asks = (address, message) => ({ tool: 'ask_agent', args: { address, message } });
const relays = ({ results }) => `Heard: ${results.at(-1)}`;

test('an asked agent works in its own project, knows who asks, and remembers each project apart', async ({
  world,
  model,
}) => {
  const { requests } = await model(({ turn, lastPrompt, results }) => {
    if (lastPrompt.includes('Which call') && results.length === 0)
      return { tool: 'read_file', args: { path: 'api.md' } };
    return lastPrompt.includes('Rename it') ? 'QUESTION: To what?' : `Turn ${turn}.${results.join()}`;
  });
  const { Plugin, Tool, Other } = await addProjects(world, {
    Plugin: { agents: { Main: { model: 'plugin-model', instructions: 'Cite files and lines.' } } },
    Tool: {},
    Other: {},
  });
  world.write(join(Plugin, 'api.md'), 'PlayClip()');
  const answer = async (args, cwd) => (await ask(world, args, cwd)).results[0];

  expect((await answer(['plugin', 'Which call plays a clip?'], Tool)).summary).toMatch(/^Turn 1.*PlayClip/s);
  expect(requests[0].model).toBe('plugin-model');
  expect(requests[0].system).toContain('Cite files and lines.');
  expect(requests[0].system + requests[0].prompt).toContain('the project Tool');

  expect(await answer(['PLUGIN/main', 'Rename it'], Tool)).toMatchObject({
    status: 'blocked',
    exit_reason: 'needs_input',
  });
  expect((await answer(['Plugin', 'Hello'], Other)).summary).toBe('Turn 0.');
  expect((await answer(['Plugin/Main', 'To Play'], Tool)).summary).toMatch(/^Turn 3.*PlayClip/s);
  expect((await answer(['Plugin', 'Hello', '--new'], Tool)).summary).toBe('Turn 0.');
});

test('what cannot be asked is refused at submission, with the way to mend it', async ({ world, model }) => {
  await model(['Unused']);
  const { Tool, Stranger } = await addProjects(world, {
    Plugin: { accept_from: ['Tool'], agents: { Main: { driver: 'codex' }, Keyless: { model: 'anthropic/claude-x' } } },
    Tool: {},
    Stranger: {},
  });
  const mcp = await connect(world, { cwd: Tool });
  const refusal = async (address, from = mcp) => (await from.call('ask_agent', { address, message: 'Hello' })).error;
  const refused = (code, text) => ({ code, message: expect.stringContaining(text) });

  expect(await refusal('Tol/Main')).toEqual(refused('unknown_agent', 'Tool/Main'));
  expect(await refusal('Plugin')).toEqual(refused('agent_unavailable', 'cannot start here'));
  expect((await ask(world, ['Plugin/Keyless', 'Hello'])).error).toEqual(
    refused('agent_unavailable', 'ANTHROPIC_API_KEY'),
  );

  const stranger = await connect(world, { cwd: Stranger });
  expect(await refusal('Plugin', stranger)).toEqual(refused('access_denied', 'accept_from'));
  expect((await stranger.call('list_agents')).agents.map(({ address }) => address)).toEqual([
    'Stranger/Main',
    'Tool/Main',
  ]);

  world.write(join(Tool, 'errand.yaml'), 'agents: { Main: { driver: command, command: [touch, ran] } }');
  expect(await refusal('Tool')).toEqual(refused('untrusted_project', 'errand project add'));
  expect((await world.errand(['ps', '--all', '--json'])).json.tasks).toEqual([]);
});

test('asks queue in order, a late event of one leaves the next alone, and a failure shows in the workstate', async ({
  world,
  model,
}) => {
  const [first, second] = [gate('The first answer, too late.'), gate('The second answer.')];
  const steps = { First: first, Second: second, Third: () => 'The third answer.', Silent: () => ({ hang: 'ping' }) };
  const { requests } = await model(({ lastPrompt }) => steps[lastPrompt.match(/First|Second|Third|Silent/g).at(-1)]());
  const { Tool } = await addProjects(world, { Plugin: {}, Tool: {} });
  const mcp = await connect(world, { cwd: Tool });
  const replies = [];
  for (const message of ['First', 'Second', 'Third']) {
    replies.push(await mcp.call('ask_agent', { address: 'Plugin', message, background: true }));
  }
  const [firstId, secondId] = replies.map(({ results }) => results[0].task_id);

  await first.reached;
  expect(await stateOf(world, 'Plugin/Main')).toMatchObject({
    state: 'working',
    kind: 'ask',
    task_id: firstId,
    queued: 2,
  });
  expect((await mcp.call('read_task', { id: secondId })).results[0]).toMatchObject({
    status: 'queued',
    activity: expect.stringContaining(firstId.slice(0, 8)),
  });

  await mcp.call('control_task', { action: 'stop', id: firstId });
  await second.reached;
  first.open();
  await expect.poll(() => requests[0].closed).toBe(true);
  second.open();
  const outcomes = await Promise.all(replies.map(mcp.finish));
  expect(outcomes.map(({ results: [{ status, summary }] }) => summary ?? status)).toEqual([
    'interrupted',
    'The second answer.',
    'The third answer.',
  ]);
  expect((await mcp.call('list_agents')).agents[0]).toEqual({ address: 'Plugin/Main', state: 'idle' });

  const [silent] = (await ask(world, ['Plugin', 'Silent', '--inactivity', '500ms'], Tool)).results;
  expect(silent.exit_reason).toBe('inactivity');
  expect((await world.errand(['agents'])).stdout).toContain(
    `failed / ask / ${silent.task_id.slice(0, 8)}: no sign of life from Plugin/Main for 500ms`,
  );
});

test('a caller that is a task stays alive while it waits, and hands on no more access than it has', async ({
  world,
  model,
}) => {
  const write = gate({ tool: 'write_file', args: { path: 'a.txt', content: 'a' } });
  await model({
    'Consult Plugin': [asks('Plugin', 'Write a.txt'), relays],
    'Write a.txt': [write, { text: Array(25).fill('word '), everyMs: 200 }],
  });
  const { Plugin } = await addProjects(world, {
    Plugin: {},
    Tool: { inactivity: '1500ms', tool_inactivity: '1500ms' },
  });
  const asking = ask(world, ['Tool', 'Consult Plugin', '--access', 'read']);
  await write.reached;
  await expect.poll(async () => (await stateOf(world, 'Tool/Main')).state).toBe('waiting');
  write.open();

  const [outcome] = (await asking).results;
  expect(outcome).toMatchObject({ status: 'completed', summary: expect.stringContaining('word word') });
  expect(outcome.summary).toContain('"denied"');
  expect(world.exists(join(Plugin, 'a.txt'))).toBe(false);
});

test('the ask that closes a ring is refused and names it, and a chain stops at max_hops', async ({ world, model }) => {
  const { requests } = await model({
    'To A': [asks('B', 'To B'), relays],
    'To B': [asks('C', 'To C'), relays],
    'To C': [asks('A', 'To A'), relays],
  });
  await addProjects(world, { A: {}, B: {}, C: {} });
  const [ring] = (await ask(world, ['A', 'To A'])).results;
  expect(ring.status).toBe('completed');
  expect(ring.summary).toMatch(/A\/Main → B\/Main → C\/Main → A\/Main.*QUESTION:/);

  requests.length = 0;
  await ask(world, ['A', 'To A', '--new', '--max-hops', '1']);
  expect(new Set(requests.map(({ tools }) => tools.includes('ask_agent')))).toEqual(new Set([false]));
});

test('when A and B ask each other at once, one is refused and both finish', async ({ world, model }) => {
  const gates = [gate(asks('B', 'A question')), gate(asks('A', 'A question'))];
  await model({ 'Start A': [gates[0], relays], 'Start B': [gates[1], relays], 'A question': 'An answer.' });
  await addProjects(world, { A: {}, B: {} });
  const asking = Promise.all([ask(world, ['A', 'Start A']), ask(world, ['B', 'Start B'])]);
  await Promise.all(gates.map(({ reached }) => reached));
  for (const { open } of gates) open();

  const summaries = (await asking).map(({ results }) => results[0].summary);
  expect(summaries.filter((summary) => summary.includes('An answer.'))).toHaveLength(1);
  expect(
    summaries.filter((summary) => /cycle.*(A\/Main.*B\/Main|B\/Main.*A\/Main).*QUESTION:/.test(summary)),
  ).toHaveLength(1);
});

test("an agent cannot direct another project's work, nor a task with more access than its own", async ({
  world,
  model,
}) => {
  await model('Done.');
  const { Tool, Other } = await addProjects(world, { Plugin: {}, Tool: { accept_from: ['Plugin'] }, Other: {} });
  const started = async (...args) => (await world.errand([...args, '--json'], { cwd: Tool })).json.batch_id;
  const [asked, plain, full] = await Promise.all([
    started('ask', 'Plugin', 'Hello'),
    started('delegate', 'Work'),
    started('delegate', 'Work', '--access', 'full'),
  ]);
  const [inTool, inOther] = await Promise.all([connect(world, { cwd: Tool }), connect(world, { cwd: Other })]);
  const codes = (mcp, action) =>
    Promise.all(
      [asked, plain, full].map(
        async (id) => (await mcp.call('control_task', { action, id, message: 'More' })).error.code,
      ),
    );
  for (const action of ['steer', 'resume', 'merge', 'discard']) {
    expect(await codes(inOther, action)).toEqual(['access_denied', 'access_denied', 'access_denied']);
    expect(await codes(inTool, action)).toEqual(['wrong_state', 'wrong_state', 'access_denied']);
  }
});

test('a command agent gets its own question back with the answer', async ({ world }) => {
  const script = 'if grep -q "Rename it.*To what"; then echo Renamed; else echo "QUESTION: To what?"; fi';
  const command = ['sh', '-c', `tr -d '\\n' | { ${script}; }`];
  await addProjects(world, { Plugin: { agents: { Main: { driver: 'command', command } } } });
  expect((await ask(world, ['Plugin', 'Rename it'])).results[0].status).toBe('blocked');
  expect((await ask(world, ['Plugin', 'To Play'])).results[0].summary).toContain('Renamed');
});

test('a project whose file is broken is listed with the cause', async ({ world }) => {
  const { Plugin } = await addProjects(world, { Plugin: {} });
  world.write(join(Plugin, 'errand.yaml'), 'agnets: {}');
  expect(await stateOf(world, 'Plugin/Main')).toMatchObject({
    state: 'failed',
    message: expect.stringContaining('agnets'),
  });
});
