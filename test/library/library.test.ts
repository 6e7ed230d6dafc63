import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { generateText, stepCountIs, tool } from 'ai';
import { expect } from 'vitest';
import { z } from 'zod';
import { createErrand, ErrandError } from '../../dist/index.js';
import { addAsker, asked, running } from '../support/asking-agent.ts';
import { test as base } from '../support/test.ts';
import { ROOT } from '../support/world.ts';

const test = base.extend({
  open: async ({ world }, use) => {
    const instances = [];
    await use((options) => instances[instances.push(createErrand({ cwd: world.cwd, env: world.env, ...options })) - 1]);
    await Promise.all(instances.map((errand) => errand.close()));
  },
});
const modelAt = ({ url }) => createOpenAICompatible({ name: 'test', baseURL: `${url}/v1` })('scripted');
const stock = tool({
  description: 'Stock of an item',
  inputSchema: z.object({ item: z.string() }),
  execute: ({ item }) => item.length,
});
const node = (world, args, cwd = world.cwd) => promisify(execFile)(process.execPath, args, { cwd, env: world.env });

test("subagents get the caller's model object, and its functions as their whole tool set", async ({ model, open }) => {
  const server = await model([
    { tool: 'stock', args: { item: 'bolts' } },
    ({ results }) => `Found: ${results[0]} in stock`,
  ]);
  const events = [];
  const { results } = await open({ model: modelAt(server), tools: { stock } }).delegate(
    { tasks: [{ goal: 'Count the bolts in stock' }] },
    { onEvent: (event) => events.push(event.type) },
  );
  expect(results[0]).toMatchObject({ status: 'completed', report: { found: ['5 in stock'] }, tool_calls: 1 });
  expect(server.requests[0].tools).toEqual(['stock', 'report_blocked']);
  expect(events).toEqual(expect.arrayContaining(['queued', 'started', 'tool_start', 'tool_end', 'text']));
  expect(events.at(-1)).toBe('ended');

  await open({ tools: { stock }, builtinTools: true }).delegate({ goal: 'Count the bolts in stock' });
  expect(server.requests.at(-1).tools).toEqual(expect.arrayContaining(['stock', 'terminal']));
});

test.for([
  ['in a detached runner', {}],
  ['in this process', { tools: { stock } }],
])('the signal stops three running tasks %s, and two queued ones never start', async ([, options], { model, open }) => {
  const server = await model([{ hang: 'body' }]);
  const aborter = new AbortController();
  const tasks = Array.from({ length: 5 }, (_, index) => ({ goal: `Think about number ${index}` }));
  const outcome = open(options).delegate({ tasks }, { signal: aborter.signal });
  await expect.poll(() => server.requests.length).toBe(3);
  aborter.abort();

  const { results } = await outcome;
  expect(results.map((result) => result.exit_reason)).toEqual(Array(5).fill('stopped'));
  expect(results.map((result) => result.duration_seconds === null)).toEqual([false, false, false, true, true]);
  await expect.poll(() => server.requests.map((request) => request.closed)).toEqual([true, true, true]);
});

test('a task can be detached, steered, waited for and resumed', async ({ model, open }) => {
  let release;
  const steered = new Promise((resolve) => {
    release = resolve;
  });
  const server = await model([
    () => steered.then(() => 'Thinking.'),
    ({ lastPrompt }) => `QUESTION: ${lastPrompt}?`,
    ({ lastPrompt }) => lastPrompt,
  ]);
  const errand = open();
  const { batch_id } = await errand.delegate({ goal: 'Choose a version of the API' }, { detach: true, key: 'once' });
  expect((await errand.delegate({ goal: 'Choose a version of the API' }, { detach: true, key: 'once' })).batch_id).toBe(
    batch_id,
  );
  await expect.poll(() => server.requests.length).toBe(1);
  expect((await errand.wait(batch_id, { wait: '10ms' })).results[0].status).toBe('running');

  await errand.steer(batch_id, 'v1 or v2');
  // Controls are obeyed in order, so once this stop has worked, the steer is with the agent too.
  await errand.stop(
    (
      await errand.delegate(
        { goal: 'Wait for ever', model: 'unused', base_url: 'http://127.0.0.1:1' },
        { detach: true },
      )
    ).batch_id,
  );
  release();
  expect((await errand.wait(batch_id)).results[0]).toMatchObject({
    status: 'blocked',
    error: expect.stringContaining('v1 or v2'),
  });
  expect((await errand.resume(batch_id, 'v2')).results[0]).toMatchObject({ status: 'completed', summary: 'v2' });
});

test('close ends the tasks that need functions, and their callers get the outcomes', async ({ model, open }) => {
  const server = await model([{ hang: 'body' }]);
  const errand = open({ tools: { stock } });
  const outcome = errand.delegate({ goal: 'Count the bolts in stock' });
  await expect.poll(() => server.requests.length).toBe(1);
  await errand.close();
  expect((await outcome).results[0]).toMatchObject({ status: 'interrupted', error: expect.stringContaining('closed') });
  await expect(errand.list()).rejects.toMatchObject({ code: 'closed' });
});

test('a program that exits takes its in-process tasks with it, and they say so', async ({ world, model }) => {
  await model([{ hang: 'body' }]);
  const program = `import { createErrand } from ${JSON.stringify(join(ROOT, 'dist/index.js'))};
    const { batch_id } = await createErrand({ tools: {} }).delegate({ goal: 'Think about numbers' }, { detach: true });
    process.stdout.write(batch_id, () => process.exit());`;
  const { stdout } = await node(world, ['--input-type=module', '-e', program]);
  expect((await world.errand(['wait', stdout, '--json'])).json.results[0].exit_reason).toBe('runner_lost');
});

test('an AI SDK agent delegates through errand.tools()', async ({ model, open }) => {
  const server = await model({
    'Be the lead': [
      { tool: 'delegate_task', args: { goal: 'Count the bolts', context: 'In stock.' } },
      ({ results }) => results[0],
    ],
    'Count the bolts': 'Found: five',
  });
  const { text } = await generateText({
    model: modelAt(server),
    tools: open().tools(),
    prompt: 'Be the lead',
    stopWhen: stepCountIs(3),
  });
  expect(JSON.parse(text).results).toMatchObject([{ status: 'completed', summary: 'Found: five' }]);
  expect(server.requests[0].tools).toEqual(['delegate_task', 'ask_agent']);
});

test("a setting among a call's options holds", async ({ model, open }) => {
  const server = await model('Done.');
  await open().delegate({ goal: 'Count the bolts in stock' }, { access: 'read' });
  expect(server.requests[0].tools).toContain('read_file');
  expect(server.requests[0].tools).not.toContain('write_file');
});

test('misuse throws with a stable code', async ({ model, open }) => {
  await model('Done.');
  const errand = open();
  expect(() => createErrand({ model: {} })).toThrow(ErrandError);
  await expect(errand.delegate({})).rejects.toMatchObject({ code: 'invalid_input' });
  await expect(errand.delegate({ goal: 'Do it', agent: 'nobody' })).rejects.toMatchObject({ code: 'unknown_agent' });
  await expect(errand.wait('ffff')).rejects.toMatchObject({ code: 'not_found' });
  await expect(errand.run('Do it', { signal: new AbortController() })).rejects.toMatchObject({ code: 'invalid_input' });
  await expect(errand.wait()).rejects.toMatchObject({ code: 'invalid_input' });
  await expect(open({ tools: { bad: {} } }).delegate({ goal: 'Do it' })).rejects.toMatchObject({
    code: 'invalid_input',
  });
});

test('the example runs, and exits by itself', async ({ world, model }) => {
  await model([
    ({ prompt }) => ({ tool: 'stock', args: { item: /of (\w+)/.exec(prompt)[1] } }),
    ({ results }) => results[0],
  ]);
  const { stdout } = await node(world, [join(ROOT, 'examples/function-tools.js')]);
  expect(stdout).toMatch(/bolts: completed.*140.*\n.*nuts: completed.*12.*\n.*washers: completed/);
});

test("a program answers approvals for its user, and its model's tools cannot", async ({ world, model, open }) => {
  addAsker(world, await model(running(asked('yes'), asked('no'))));
  const errand = open();
  const noUser = () => Promise.reject(new Error('Nobody is here.'));
  await expect(errand.delegate({ goal: 'Push', agent: 'asker' }, { onApproval: noUser })).rejects.toThrow('Nobody');

  const [{ approval_id, task_id }] = await errand.approvals();
  const byModel = errand.tools().delegate_task.execute({ action: 'approve', subagent_id: approval_id });
  await expect(byModel).rejects.toMatchObject({ code: 'invalid_input' });
  const inAgentsShell = open({ env: { ...world.env, CODEX_THREAD_ID: 'a-thread' } });
  await expect(inAgentsShell.approve(approval_id)).rejects.toMatchObject({ code: 'access_denied' });
  const calls = [];
  const { results } = await errand.wait(task_id, {
    onApproval: ({ approval_id: id, call }) =>
      calls.push(call) === 1 ? errand.approve(id) : errand.deny(id, 'Not today.'),
  });
  expect(calls).toEqual([asked('yes'), asked('no')]);
  expect(results[0].summary).toContain('Not today.');
  expect(world.read('ran')).toBe('yes\n');
  await expect(errand.approve(approval_id)).rejects.toMatchObject({ code: 'wrong_state' });
  expect(await errand.attachCommand(task_id)).toMatchObject({
    command: expect.stringContaining('--resume'),
    cwd: world.cwd,
  });
});
