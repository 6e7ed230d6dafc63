import { readFileSync, rmSync } from 'node:fs';
import { expect } from 'vitest';
import { isAlive } from '../../src/processes/identity.ts';
import { SCHEMA_VERSION } from '../../src/store/migrations.ts';
import { gate } from '../support/gate.ts';
import { query, storeFile } from '../support/inspect.ts';
import { connect } from '../support/mcp.ts';
import { test } from '../support/test.ts';
import { install } from './installation.ts';
import { allQuiet, detach, killRunner, outcomes, runnerOf } from './support.ts';

const ADDITION = 'ALTER TABLE tasks ADD COLUMN colour TEXT; CREATE TABLE novelties (name TEXT)';
const BREAK = `UPDATE meta SET value = ${SCHEMA_VERSION + 1} WHERE key = 'oldest_writer'`;
const TELL_BUILD = { shell: 'echo "built ${BUILD:-old}"' };
const lastResult = ({ results }) => results.at(-1);
const builtBy = (build) => [{ status: 'completed', summary: expect.stringContaining(`built ${build}`) }];

test('running tasks finish untouched, old waiters get their outcomes, new tasks use the new build', async ({
  world,
  model,
}) => {
  const step = gate(TELL_BUILD);
  const server = await model({ Before: [step, lastResult], After: [TELL_BUILD, lastResult] });
  const { cli, upgrade } = install(world);
  const host = await connect(world, { cli });
  const waiter = world.start(['delegate', 'Before', '--verify', 'true'], { cli });
  const hosted = host.run('delegate_task', { goal: 'Before' });
  await expect.poll(() => server.requests.length).toBe(2);

  upgrade(ADDITION);
  expect((await world.errand(['delegate', 'After', '--json'], { cli })).json.results).toMatchObject(builtBy('new'));
  expect(query(world, 'PRAGMA user_version')).toEqual([{ user_version: SCHEMA_VERSION + 1 }]);
  expect((await host.run('delegate_task', { goal: 'After' })).results).toMatchObject(builtBy('new'));
  step.open();

  expect(await waiter.done).toMatchObject({ code: 0, stdout: expect.stringContaining('built old') });
  expect((await hosted).results).toMatchObject(builtBy('old'));
  expect(query(world, 'SELECT DISTINCT attempt FROM tasks')).toEqual([{ attempt: 1 }]);
  await host.client.close();
  await allQuiet(world);
});

test('a runner that dies while its files are away is followed by the new build', async ({ world, model }) => {
  const step = gate(TELL_BUILD);
  await model([step, lastResult]);
  const { cli, dist, upgrade } = install(world);
  const { tasks } = await detach(world, { goal: 'Work' }, { cli });
  await step.reached;
  const [{ id }] = query(world, 'SELECT id FROM runners');

  rmSync(dist, { recursive: true });
  await killRunner(world, tasks[0]);
  await expect.poll(() => world.read(`${world.errandHome}/runners/${id}.log`)).toMatch(/(MODULE_NOT_FOUND.*){2}/s);
  upgrade(ADDITION);
  step.open();
  expect(await outcomes(world, tasks[0], { cli })).toMatchObject(builtBy('new'));
});

test('a runner that the store has outgrown writes nothing more, and hands over to the new build', async ({
  world,
  model,
}) => {
  const step = gate(TELL_BUILD);
  await model([step, lastResult]);
  const { cli, upgrade } = install(world);
  const { tasks } = await detach(world, { goal: 'Work' }, { cli });
  await step.reached;
  const { runner } = await runnerOf(world, tasks[0]);

  upgrade(BREAK);
  await world.errand(['ps'], { cli });
  step.open();
  expect(await outcomes(world, tasks[0], { cli })).toMatchObject(builtBy('new'));
  expect(isAlive(runner)).toBe(false);
  await allQuiet(world);

  const before = readFileSync(storeFile(world));
  for (const args of [['ps'], ['delegate', 'Work'], ['gc']]) {
    expect(await world.errand([...args, '--json'])).toMatchObject({
      code: 2,
      json: { error: { code: 'store_too_new', message: expect.stringContaining('needs a newer errand') } },
    });
  }
  expect(readFileSync(storeFile(world)).equals(before)).toBe(true);
});
