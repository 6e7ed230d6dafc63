import { expect } from 'vitest';
import { batch, reasons } from '../support/steps.ts';
import { test } from '../support/test.ts';

const goals = (count) => Array.from({ length: count }, (_, index) => ({ goal: `Task number ${index}` }));
/** 120 tokens a request, for ever. */
const endless = ({ turn }) => ({ text: `Step ${turn}.`, tool: 'read_file', args: { path: `${turn}.txt` } });
const outOfQuota = (headers) => ({
  status: 429,
  headers,
  error: { error: { code: 'insufficient_quota', message: 'You exceeded your current quota' } },
});

test("a task's token budget ends it before its next request, and keeps its text", async ({ world, model }) => {
  const server = await model(endless);
  const { json } = await world.errand(['delegate', 'Go on and on', '--max-tokens', '300', '--json']);
  expect(json.results[0]).toMatchObject({
    exit_reason: 'budget',
    summary: 'Step 2.',
    tokens: { input: 300, output: 60 },
  });
  expect(server.requests).toHaveLength(3);
});

test("a batch's budget counts descendants, and what is still queued never starts", async ({ world, model }) => {
  const server = await model({
    'Task number 0': [{ tool: 'delegate_task', args: { goal: 'A grandchild', context: 'Go on.' } }, 'Done.'],
    'A grandchild': endless,
  });
  const { json } = await batch(world, { tasks: goals(2), concurrency: 1, max_tokens: 500 }, '--max-depth', '2');
  expect(reasons(json)).toEqual(['budget', 'budget']);
  expect(json.results[0].descendants).toMatchObject({ counts: { failed: 1 }, tokens: { input: 400, output: 80 } });
  expect(server.requests).toHaveLength(5);
});

test('a cost budget needs a price, which the settings can give', async ({ world, model }) => {
  await model(endless);
  const args = ['delegate', 'Go on and on', '--max-cost-usd', '0.25', '--json'];
  expect(await world.errand(args)).toMatchObject({
    code: 2,
    json: { error: { message: expect.stringContaining('price') } },
  });

  world.write(`${world.errandHome}/config.yaml`, 'prices:\n  scripted: { input: 800, output: 1000 }\n');
  expect((await world.errand(args)).json.results[0]).toMatchObject({
    exit_reason: 'budget',
    api_calls: 3,
    cost_usd: 0.3,
  });
});

test('a fallback takes over from an agent that is out of quota or cannot start', async ({ world, model }) => {
  const server = await model((request) => (request.model === 'dear' ? outOfQuota() : 'Done by the spare.'));
  world.write('broken.sh', '#!/nonexistent/interpreter\n', 0o755);
  world.write(
    `${world.errandHome}/config.yaml`,
    `agents:
       dear: { driver: builtin, model: dear, base_url: ${server.url}/v1, fallback: spare }
       broken: { driver: command, command: [${world.cwd}/broken.sh], fallback: spare }
       spare: { driver: builtin, model: spare, base_url: ${server.url}/v1 }`,
  );
  const { json } = await batch(world, { tasks: ['dear', 'broken'].map((agent) => ({ goal: 'Do the work', agent })) });
  for (const [index, name] of ['dear', 'broken'].entries()) {
    expect(json.results[index]).toMatchObject({
      status: 'completed',
      agent: 'spare',
      model: 'spare',
      summary: 'Done by the spare.',
    });
    expect(json.results[index].warnings.join()).toContain(`spare took over from ${name}`);
  }
});

test("errand's own failure after the agent has worked starts no fallback, and says whose it is", async ({
  world,
  model,
}) => {
  const server = await model(() => 'Done by the spare.');
  // With its folder gone, errand cannot start the check.
  world.write('agent.sh', '#!/bin/sh\nrm -r "$PWD"\necho Done.\n', 0o755);
  world.write('part/file.txt', '');
  world.write(
    `${world.errandHome}/config.yaml`,
    `agents:
       first: { driver: command, command: [${world.cwd}/agent.sh], fallback: spare }
       spare: { driver: builtin, model: spare, base_url: ${server.url}/v1 }`,
  );
  const flags = ['--agent', 'first', '--cwd', 'part', '--verify', 'true', '--access', 'full', '--json'];
  const { json } = await world.errand(['delegate', 'Do the work', ...flags]);
  expect(json.results[0]).toMatchObject({
    exit_reason: 'runner_lost',
    agent: 'first',
    summary: 'Done.',
    error: expect.stringContaining('errand itself failed after first had begun its work'),
  });
});

test('one resume continues whatever of 40 tasks did not complete, with new settings', async ({ world, model }) => {
  let allowance = 10;
  const server = await model((request) => (request.model === 'other' || allowance-- > 0 ? 'Done.' : outOfQuota()));
  const first = (await batch(world, { tasks: goals(40) })).json;
  expect(reasons(first).filter((reason) => reason === 'provider_error')).toHaveLength(30);

  const { code, json } = await world.errand(['resume', first.batch_id, '--model', 'other', '--json']);
  expect({ code, resumed: json.results.length }).toEqual({ code: 0, resumed: 30 });
  const continued = server.requests.filter((request) => request.model === 'other');
  expect(new Set(continued.map((request) => /Task number \d+/.exec(request.prompt)[0])).size).toBe(30);
  expect((await world.errand(['resume', first.batch_id, '--json'])).json.error.code).toBe('wrong_state');
});

test("without a fallback, that agent's queue pauses until the stated reset, and others go on", async ({
  world,
  model,
}) => {
  let resetsAt;
  const early = [];
  await model((request) => {
    if (request.model === 'other') return 'Done.';
    if (resetsAt) early.push(Date.now() < resetsAt);
    if (resetsAt) return 'Done.';
    resetsAt = Date.now() + 2000;
    return outOfQuota({ 'retry-after': '2' });
  });
  const { json } = await batch(world, { concurrency: 1, tasks: [...goals(3), { goal: 'Elsewhere', model: 'other' }] });
  expect(reasons(json)).toEqual(Array(4).fill('completed'));
  expect(early).toEqual([false, false, false]);
  expect(json.results[0].warnings.join()).toContain('waited for the quota');
});

test('new work from the user tries a quota again, which frees the paused tasks', async ({ world, model }) => {
  let isToppedUp = false;
  await model(() => (isToppedUp ? 'Done.' : outOfQuota({ 'retry-after': '3600' })));
  const { batch_id } = (await batch(world, { tasks: goals(1) }, '--detach')).json;
  const shown = async () => (await world.errand(['show', batch_id, '--json'])).json.results[0].warnings.join();
  await expect.poll(shown).toContain('waited for the quota');
  expect((await world.errand(['resume', batch_id])).stderr).toContain('first stop batch');

  isToppedUp = true;
  expect((await batch(world, { tasks: goals(1) })).code).toBe(0);
  expect((await world.errand(['wait', batch_id])).code).toBe(0);
});
