import { expect, onTestFinished } from 'vitest';
import { identify, isAlive, signalProcess } from '../../src/processes/identity.ts';
import { DeadRunnerCleaner } from '../../src/recovery/dead-runners.ts';
import { openStore } from '../../src/store/store.ts';
import { gate } from '../support/gate.ts';
import { freeze, lines, processesIn, query, statuses } from '../support/inspect.ts';
import { test } from '../support/test.ts';
import { allQuiet, appears, detach, kill, outcomes, runnerOf } from './support.ts';

/** A detector whose time passes only when the test says so. */
async function detectorOf(world) {
  const store = await openStore(world.errandHome, {});
  onTestFinished(() => store.close());
  let now = 0;
  const detector = new DeadRunnerCleaner(store, { now: () => now });
  return (ms) => {
    now += ms;
    return detector.cleanUp();
  };
}

test('after a reboot nothing stays running, whoever has the old pids, and resume goes on', async ({ world, model }) => {
  await model({
    first: [
      { tool: 'write_file', args: { path: 'kept.txt', content: 'kept' } },
      { shell: 'echo first >> ran; sleep 600' },
      ({ results }) => results.at(-1),
    ],
    second: 'Second is done.',
  });
  const { batch, tasks } = await detach(world, { tasks: [{ goal: 'first' }, { goal: 'second' }], concurrency: 1 });
  await appears(world, 'ran');
  const { keeper, runner } = await runnerOf(world, tasks[0]);
  await kill(keeper, runner);
  for (const identity of processesIn(world)) signalProcess(identity, 'SIGKILL');
  const before = JSON.stringify({ ...identify(process.pid), bootId: 'the boot before' });
  query(world, 'UPDATE runners SET keeper = ?, process = ?', before, before);

  expect((await world.errand(['ps', '--json'])).json.tasks).toEqual([]);
  const lost = { status: 'interrupted', exit_reason: 'runner_lost', error: expect.stringContaining('errand resume') };
  expect(await outcomes(world, batch)).toMatchObject([{ ...lost, files_modified: ['kept.txt'] }, lost]);
  expect((await world.errand(['resume', batch, '--json'])).json.results).toMatchObject([
    { status: 'completed', summary: expect.stringContaining('effect is unknown') },
    { status: 'completed', summary: 'Second is done.' },
  ]);
  expect(lines(world, 'ran')).toEqual(['first']);
});

test('when the keeper dies with its runner, the waiter ends their processes and gets an outcome', async ({
  world,
  model,
}) => {
  await model([{ shell: 'touch started; sleep 600' }]);
  const waiter = world.start(['delegate', 'Work', '--json']);
  await appears(world, 'started');
  const { keeper, runner } = await runnerOf(world, query(world, 'SELECT id FROM tasks')[0].id);
  await kill(keeper, runner);
  expect(await waiter.done).toMatchObject({ code: 1, json: { results: [{ exit_reason: 'runner_lost' }] } });
  await allQuiet(world);
});

test('a runner that is frozen for a minute, with its keeper, is replaced', async ({ world, model }) => {
  const answer = gate('Done.');
  await model([answer]);
  const { tasks } = await detach(world, { goal: 'Work' });
  await answer.reached;
  const { keeper, runner } = await runnerOf(world, tasks[0]);
  const after = await detectorOf(world);
  freeze(world, keeper, runner);
  await world.errand(['ps']);
  answer.open();

  await after(0);
  await after(59_000);
  expect([isAlive(runner), statuses(world)]).toEqual([true, ['running']]);
  await after(1000);
  await expect.poll(() => isAlive(runner)).toBe(false);
  expect(await outcomes(world, tasks[0])).toMatchObject([{ status: 'completed' }]);
});

test('a runner that was wrongly taken for dead runs no further command, and exits', async ({ world, model }) => {
  const step = gate({ shell: 'touch too-late' });
  await model([step]);
  const { batch } = await detach(world, { tasks: [{ goal: 'One' }, { goal: 'Two' }], concurrency: 1 });
  await step.reached;
  // As it looks from another PID namespace.
  query(world, "UPDATE runners SET keeper = NULL, process = json_set(process, '$.startTime', '0')");
  const before = await outcomes(world, batch);
  step.open();

  await allQuiet(world);
  expect(world.exists('too-late')).toBe(false);
  expect(before.map((outcome) => outcome.exit_reason)).toEqual(['runner_lost', 'runner_lost']);
  expect(await outcomes(world, batch)).toEqual(before);
});
