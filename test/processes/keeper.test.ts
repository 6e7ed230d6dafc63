import { once } from 'node:events';
import { expect, onTestFinished } from 'vitest';
import { identify, isAlive, signalProcess } from '../../src/processes/identity.ts';
import { startKept } from '../../src/processes/keeper.ts';
import { sleeper, test } from './support.ts';

async function keep(world, command, env = {}) {
  const keeper = await startKept(command, { env: { ...world.env, ...env }, logFile: `${world.cwd}/log` });
  onTestFinished(() => signalProcess(keeper, 'SIGKILL'));
  return keeper;
}

const ends = (keeper) => expect.poll(() => isAlive(keeper)).toBe(false);

test('restarts after a failure or a kill, and stops after a clean exit', async ({ world }) => {
  const script = `echo run >> "$0"; case $(($(wc -l < "$0"))) in 1) exit 3 ;; 2) kill -9 $$ ;; esac; pwd >&2; cat`;
  await ends(await keep(world, ['sh', '-c', script, `${world.cwd}/it's $(runs)`]));
  expect(world.read("it's $(runs)")).toBe('run\n'.repeat(3));
  expect(world.read('log')).toMatch(/^\/$/m);
});

test('gives up on a command that keeps failing at once, and says so', async ({ world }) => {
  await ends(await keep(world, ['/bin/sh', '-c', 'echo broken >&2; exit 3'], { PATH: '' }));
  expect(world.read('log')).toBe(
    `${'broken\n'.repeat(5)}errand: gave up restarting /bin/sh, which last ended with status 3\n`,
  );
});

test('outlasts many kills, and a run that lasted wipes the slate', async ({ world }) => {
  const script = `echo >> "$0"; n=$(($(wc -l < "$0"))); [ $n = 40 ] && sleep 3; [ $n = 80 ] || kill -9 $$`;
  await ends(await keep(world, ['sh', '-c', script, `${world.cwd}/runs`]));
  expect(world.read('runs')).toHaveLength(80);
});

test("every variable arrives, except a task's", async ({ world, program }) => {
  const kept = { 'spring.profile': 'a "b"\nc', 'x-y': '1', IFS: ',', errand_status: 'mine', PLAIN: 'd' };
  await ends(await keep(world, ['node', program, 'restore'], { ...kept, ERRAND_TASK_ID: 't', ERRAND_MARKER: 't' }));
  const env = JSON.parse(world.read('log'));
  expect(env).toMatchObject(kept);
  expect(Object.keys(env).filter((name) => name.startsWith('ERRAND_'))).toEqual([]);
});

test('is out of reach of its caller, and of the task that the caller was in', async ({ task, program }) => {
  const sleep = sleeper();
  const { start, processes } = task({ settings: { sandbox: 'off' } });
  const caller = await start(`node ${program} keep log ${sleep}`);
  const keeper = JSON.parse(await once(caller.stdout, 'data'));
  await sleep.started();
  const kept = identify(sleep.pids()[0]);
  onTestFinished(() => [keeper, kept].map((identity) => signalProcess(identity, 'SIGKILL')));

  await Promise.all([once(caller, 'close'), processes.endAll()]);
  expect([isAlive(keeper), isAlive(kept)]).toEqual([true, true]);
});
