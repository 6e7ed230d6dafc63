import { expect } from 'vitest';
import { identify, isAlive } from '../../src/processes/identity.ts';
import { gate } from '../support/gate.ts';
import { freeze, lines, query, statuses } from '../support/inspect.ts';
import { connect } from '../support/mcp.ts';
import { test } from '../support/test.ts';
import { allQuiet, appears, detach, kill, killRunner, outcomes, runnerOf, scriptAgents, until } from './support.ts';

const lastResult = ({ results }) => results.at(-1);

test('killed after one of three tasks: that outcome stands, the others finish, no command runs twice', async ({
  world,
  model,
}) => {
  const thinking = gate('Thought it over.');
  const server = await model({
    first: [{ shell: 'echo first >> ran' }, 'First is done.'],
    second: [{ shell: 'echo second >> ran' }, thinking],
    third: [
      { tool: 'write_file', args: { path: 'third.txt', content: '3' } },
      { shell: 'echo third >> ran; setsid sleep 600 & echo $$ $! > pids.new; mv pids.new pids; wait' },
      lastResult,
    ],
  });
  const goals = ['first', 'second', 'third'];
  const { batch, tasks } = await detach(world, { tasks: goals.map((goal) => ({ goal })), access: 'full' });
  const waiter = world.start(['wait', batch, '--json']);
  const [before] = await outcomes(world, tasks[0]);
  await Promise.all([thinking.reached, appears(world, 'pids')]);
  const inFlight = world.read('pids').trim().split(' ').map(Number).map(identify);
  expect(inFlight.map(isAlive)).toEqual([true, true]);

  await killRunner(world, tasks[1]);
  await expect.poll(() => statuses(world)[2]).toBe('completed');
  expect(inFlight.map(isAlive)).toEqual([false, false]);
  thinking.open();

  const { code, json } = await waiter.done;
  expect(code).toBe(0);
  expect(json.results).toMatchObject([
    { summary: 'First is done.', duration_seconds: before.duration_seconds },
    { summary: 'Thought it over.' },
    { summary: expect.stringContaining('effect is unknown'), files_modified: expect.arrayContaining(['third.txt']) },
  ]);
  expect(lines(world, 'ran').sort()).toEqual(goals);
  expect(server.requests.filter(({ turn }) => turn === 0)).toHaveLength(3);
  await allQuiet(world);
});

test('killed while a lead waits on three children: it rejoins them, and none starts twice', async ({
  world,
  model,
}) => {
  const names = ['ant', 'bee', 'cat'];
  const answers = names.map((name) => gate(`Report of ${name}.`));
  await model({
    Lead: [{ tool: 'delegate_task', args: { tasks: names.map((name) => ({ goal: `Be ${name}` })) } }, lastResult],
    ...Object.fromEntries(names.map((name, at) => [`Be ${name}`, [{ shell: `echo ${name} >> ran` }, answers[at]]])),
  });
  const lead = world.start(['run', 'Lead', '--json']);
  await Promise.all(answers.map((answer) => answer.reached));
  await killRunner(world, query(world, 'SELECT id FROM tasks')[0].id);
  for (const answer of answers) answer.open();

  const [outcome] = (await lead.done).json.results;
  expect(outcome).toMatchObject({ status: 'completed', descendants: { counts: { completed: 3 } } });
  for (const name of names) expect(outcome.summary).toContain(`Report of ${name}.`);
  expect(statuses(world)).toHaveLength(4);
  expect(lines(world, 'ran').sort()).toEqual(names);
});

test('a command agent cannot go on, so it ends runner_lost, and the one queued behind it runs', async ({ world }) => {
  scriptAgents(world, { slow: 'echo Halfway; echo slow >> ran; sleep 600', quick: 'echo Done.' });
  const { batch, tasks } = await detach(world, {
    tasks: ['slow', 'quick'].map((agent) => ({ goal: 'Work', agent })),
    concurrency: 1,
  });
  await appears(world, 'ran');
  await expect.poll(() => query(world, "SELECT 1 FROM records WHERE instr(record, 'Halfway')")).toHaveLength(1);
  await killRunner(world, tasks[0]);

  expect(await outcomes(world, batch)).toMatchObject([
    { status: 'interrupted', exit_reason: 'runner_lost', summary: expect.stringContaining('Halfway') },
    { status: 'completed' },
  ]);
  expect(lines(world, 'ran')).toEqual(['slow']);
  await allQuiet(world);
});

test('the third crash with no finished step in between ends the running task', async ({ world, model }) => {
  // A request for each life of the runner, and in the third one a step before it.
  const server = await model(() => (server.requests.length === 3 ? { shell: 'true' } : { hang: 'headers' }));
  const { tasks } = await detach(world, { goal: 'Work' });
  for (const requests of [1, 2, 4, 5, 6]) {
    await expect.poll(() => server.requests.length).toBe(requests);
    await killRunner(world, tasks[0]);
  }
  expect(await outcomes(world, tasks[0])).toMatchObject([
    { exit_reason: 'runner_lost', error: expect.stringContaining('crashed 3 times') },
  ]);
  expect(server.requests).toHaveLength(6);
});

test('crashes of an idle runner are not held against later tasks', async ({ world, model }) => {
  const answer = gate('Done.');
  await model({ Warm: 'Warm.', Work: [answer] });
  const { call, run } = await connect(world);
  const [{ task_id }] = (await run('delegate_task', { goal: 'Warm' })).results;
  const [{ id }] = query(world, 'SELECT id FROM tasks WHERE instr(id, ?) = 1', task_id);
  for (let crashes = 0; crashes < 2; crashes++) await killRunner(world, id);
  await runnerOf(world, id);

  const { batch_id } = await call('delegate_task', { goal: 'Work', background: true });
  await answer.reached;
  await killRunner(world, id);
  answer.open();
  expect(await outcomes(world, batch_id)).toMatchObject([{ status: 'completed' }]);
});

test('a stop and a steer that come while no runner lives are obeyed by the next', async ({ world, model }) => {
  const server = await model(({ lastPrompt }) => (lastPrompt.includes('Turn left') ? 'Turned.' : { hang: 'headers' }));
  const { batch, tasks } = await detach(world, [{ goal: 'One' }, { goal: 'Two' }]);
  await expect.poll(() => server.requests.length).toBe(2);
  const { runner } = await runnerOf(world, tasks[0]);
  freeze(world, runner);
  await world.errand(['steer', tasks[0], 'Turn left']);
  world.start(['stop', tasks[1]]);
  await expect.poll(() => query(world, 'SELECT 1 FROM controls')).toHaveLength(2);
  await kill(runner);

  expect(await outcomes(world, batch)).toMatchObject([{ summary: 'Turned.' }, { exit_reason: 'stopped' }]);
  expect(server.requests).toHaveLength(3);
});

test('a check that fails after a crash goes back to the agent', async ({ world, model }) => {
  await model(['Done.', { shell: 'touch mended' }, 'Mended.']);
  const verify = `touch verifying; ${until('go')}; test -e mended`;
  const { tasks } = await detach(world, { goal: 'Work', verify, verify_rounds: 1, verify_baseline: false });
  await appears(world, 'verifying');
  await killRunner(world, tasks[0]);
  world.write('go', '');
  expect(await outcomes(world, tasks[0])).toMatchObject([{ status: 'completed', verify: { passed: true } }]);
});

test('a steer reaches an agent whose answer was stored just before a crash', async ({ world, model }) => {
  await model(({ lastPrompt }) => (lastPrompt.includes('Turn left') ? 'Turned.' : 'Done.'));
  const verify = `touch verifying; ${until('go')}`;
  const { tasks } = await detach(world, { goal: 'Work', verify, verify_baseline: false });
  await appears(world, 'verifying');
  const { runner } = await runnerOf(world, tasks[0]);
  freeze(world, runner);
  // The conversation has the answer, and the task's record does not have it yet.
  query(world, "UPDATE records SET record = json_set(record, '$.answered', json('false'))");
  await world.errand(['steer', tasks[0], 'Turn left']);
  await kill(runner);
  world.write('go', '');
  expect(await outcomes(world, tasks[0])).toMatchObject([{ summary: 'Turned.' }]);
});

test('the set-up of a worktree and a check are run again, but the agent is not asked again', async ({
  world,
  model,
}) => {
  const setup = `echo begun >> ${world.root}/setting-up; ${until(`${world.root}/set-up`)}; touch ready`;
  const verify = `touch ${world.root}/verifying; ${until(`${world.root}/verified`)}`;
  world.repository();
  world.write(`${world.errandHome}/config.yaml`, JSON.stringify({ worktree_setup: setup }));
  const server = await model([{ shell: 'ls' }, lastResult]);
  const { tasks } = await detach(world, { goal: 'Work', worktree: true, verify, access: 'full' });

  await appears(world, `${world.root}/setting-up`);
  await expect.poll(() => query(world, "SELECT 1 FROM events WHERE instr(event, 'setting-up')")).toHaveLength(1);
  await killRunner(world, tasks[0]);
  await expect.poll(() => lines(world, `${world.root}/setting-up`)).toHaveLength(2);
  world.write(`${world.root}/set-up`, '');
  await appears(world, `${world.root}/verifying`);
  await killRunner(world, tasks[0]);
  world.write(`${world.root}/verified`, '');

  expect(await outcomes(world, tasks[0])).toMatchObject([
    { status: 'completed', summary: expect.stringContaining('ready'), verify: { passed: true } },
  ]);
  expect(server.requests).toHaveLength(2);
});

test('nothing that one model sends takes the runner down with the other tasks', async ({ world, model }) => {
  const nested = `{"path": "a", "more": ${'['.repeat(50_000)}${']'.repeat(50_000)}}`;
  await model({
    Nest: [{ tool: 'read_file', args: nested }, 'Done.'],
    Count: [{ text: 'Done.', usage: { input: 1e308, output: 1e308 } }],
    Wait: [{ status: 429, headers: { 'retry-after': '9'.repeat(30) }, error: 'insufficient_quota' }],
  });
  const { tasks } = await detach(world, [{ goal: 'Wait', model: 'other' }, { goal: 'Nest' }, { goal: 'Count' }]);
  await outcomes(world, tasks[1]);
  expect(await outcomes(world, tasks[2])).toMatchObject([{ summary: 'Done.' }]);
  await expect.poll(() => query(world, 'SELECT 1 FROM exhausted_quotas')).toHaveLength(1);
  expect(await world.errand(['ps'])).toMatchObject({ code: 0, stdout: expect.stringContaining('quota') });
  expect(query(world, 'SELECT attempt FROM tasks ORDER BY seq').map(({ attempt }) => attempt)).toEqual([2, 1, 1]);
});
