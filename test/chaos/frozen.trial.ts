import { expect } from 'vitest';
import { isAlive } from '../../src/processes/identity.ts';
import { allQuiet, outcomes, runnerOf } from '../recovery/support.ts';
import { gate } from '../support/gate.ts';
import { freeze } from '../support/inspect.ts';
import { addProjects } from '../support/projects.ts';
import { test } from '../support/test.ts';

test('a frozen runner gives up a named agent after a real minute, with nobody waiting', async ({ world, model }) => {
  const answer = gate('First.');
  const server = await model([answer, 'Second.']);
  await addProjects(world, { Shop: {} });
  const ask = async () =>
    (await world.errand(['ask', 'Shop/Main', 'Hello', '--detach', '--json'])).json.results[0].task_id;
  const first = await ask();
  await answer.reached;
  const second = await ask();
  const { runner } = await runnerOf(world, first);
  freeze(world, runner);
  const frozenAt = performance.now();
  answer.open();

  await expect.poll(() => server.requests.at(-1).turn, { timeout: 200_000 }).toBe(1);
  console.log(`The queue moved after ${((performance.now() - frozenAt) / 1000).toFixed(0)} s.`);
  expect(isAlive(runner)).toBe(false);
  expect(await outcomes(world, first)).toMatchObject([{ summary: 'First.' }]);
  expect(await outcomes(world, second)).toMatchObject([{ summary: 'Second.' }]);
  await allQuiet(world);
});
