import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { fillHistory } from '../support/history.ts';
import { query, storeFile } from '../support/inspect.ts';
import { test } from '../support/test.ts';
import { allQuiet, appears, detach, outcomes, unavailable } from './support.ts';

// A full disk, a read-only one and a long lock need mounts or patience, so they are in test/chaos.

test.for(['a-file/home', '/proc/nope'])('a home at %s cannot be made, and is refused', async (home, { world }) => {
  world.write('a-file', '');
  const env = { ERRAND_HOME: home };
  expect(await world.errand(['ps', '--json'], { env })).toMatchObject({
    code: 2,
    json: unavailable('set ERRAND_HOME'),
  });
});

test.for([
  ['is no database', (bytes) => bytes.fill('?')],
  ['was cut short', (bytes) => bytes.subarray(0, bytes.length / 2)],
  ['has rotted after its first page', (bytes) => bytes.fill('?', 4096)],
])('a store that %s is refused, and left as it is', async ([, damage], { world, model }) => {
  const server = await model('Done.');
  await fillHistory(world.errandHome, 50);
  const damaged = damage(readFileSync(storeFile(world)));
  writeFileSync(storeFile(world), damaged);
  for (const args of [['ps'], ['delegate', 'Work']]) {
    expect(await world.errand([...args, '--json'])).toMatchObject({ code: 2, json: unavailable('is damaged') });
  }
  await allQuiet(world);
  expect(readFileSync(storeFile(world)).equals(damaged)).toBe(true);
  expect(server.requests).toEqual([]);
});

test('damage that only the runner meets is told to the waiter', async ({ world, model }) => {
  await model('Done.');
  await fillHistory(world.errandHome, 1);
  const [{ rootpage }] = query(world, "SELECT rootpage FROM sqlite_schema WHERE name = 'controls'");
  writeFileSync(storeFile(world), readFileSync(storeFile(world)).fill('?', (rootpage - 1) * 4096, rootpage * 4096));

  expect(await world.errand(['delegate', 'Work', '--json'])).toMatchObject({
    code: 1,
    json: unavailable('is damaged'),
  });
  rmSync(world.errandHome, { recursive: true });
  await allQuiet(world);
});

test("when errand's home is deleted, the runner ends its processes and the waiter is told", async ({
  world,
  model,
}) => {
  await model([{ shell: 'touch started; sleep 600' }]);
  const waiter = world.start(['delegate', 'Work', '--json']);
  await appears(world, 'started');
  rmSync(world.errandHome, { recursive: true });
  expect(await waiter.done).toMatchObject({ code: 1, json: { results: [{ exit_reason: 'runner_lost' }] } });
  await allQuiet(world);
});

test('a project folder that is deleted under its tasks gives each a truthful outcome', async ({ world, model }) => {
  const cwd = world.repository({ 'a.txt': 'a' }, `${world.root}/doomed`);
  const step = gate({ shell: 'cat a.txt' });
  await model([{ shell: 'echo more >> a.txt' }, step, ({ results }) => `BLOCKED: ${results[1].split('\n')[0]}`]);
  const { batch } = await detach(world, { tasks: [{ goal: 'Running' }, { goal: 'Queued' }], cwd, concurrency: 1 });
  await step.reached;
  rmSync(cwd, { recursive: true });
  step.open();

  expect(await outcomes(world, batch)).toMatchObject([
    { status: 'blocked', warnings: expect.arrayContaining([expect.stringContaining('may be incomplete')]) },
    { exit_reason: 'launch_error', error: `its folder ${cwd} no longer exists` },
  ]);
  expect((await world.errand(['resume', batch, '--json'])).json.error.message).toContain(cwd);
});
