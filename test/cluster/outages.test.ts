import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { gate } from '../support/gate.ts';
import { FARM, openLab, SHOP } from './lab/lab.ts';

let lab, caller, east;

beforeAll(async () => {
  lab = await openLab({ lostAfter: '2m' });
  [caller, east] = await Promise.all([
    lab.caller(),
    lab.machine('east', { projects: { Shop: SHOP } }).then((machine) => machine.serve(...FARM)),
  ]);
});
afterEach(({ task }) => lab.explain(task));
afterAll(() => lab?.close());

/** Starts a task that runs one command and then waits for the model. */
async function heldTask(goal) {
  const held = gate('Finished.');
  const marks = `${east.root}/${goal}`;
  lab.script[goal] = [{ text: 'Begun.', shell: `echo once >> '${marks}'` }, held];
  const { task_id: id } = await caller.delegate(goal, '--detach');
  await held.reached;
  await expect.poll(() => caller.one(['show', id])).toMatchObject({ worker: east.name, summary: 'Begun.' });
  return {
    id,
    finish: held.open,
    hasHungUp: () => lab.requests(goal)[1].closed,
    async expectOneWholeRun() {
      expect(await caller.one(['wait', id])).toMatchObject({
        status: 'completed',
        summary: 'Finished.',
        tokens: { input: 200, output: 40 },
      });
      expect([east.read(marks), lab.requests(goal).length]).toEqual(['once\n', 2]);
      const texts = (await caller.logs(id)).flatMap(({ type, text }) => (type === 'text' ? text : []));
      expect(texts).toEqual(['Begun.', 'Finished.']);
    },
  };
}

const stepOf = async ({ id }) => (await caller.task(id)).step;

test('a restarted worker takes up its tasks: one still running, one that ended and one stopped meanwhile', async () => {
  const [running, ended, stopped] = await Promise.all(['Keep going', 'End unseen', 'Be stopped'].map(heldTask));
  await east.signalWorker('KILL');
  ended.finish();
  await caller.json(['stop', stopped.id]);
  await east.serve(...FARM);

  await ended.expectOneWholeRun();
  await expect.poll(stopped.hasHungUp).toBe(true);
  expect(await caller.one(['wait', stopped.id])).toMatchObject({ exit_reason: 'stopped' });
  running.finish();
  await running.expectOneWholeRun();
});

test('a worker that is told to end leaves its tasks running, for the next one', async () => {
  const task = await heldTask('Outlast an upgrade');
  expect(await east.signalWorker('TERM')).toMatchObject({ code: 0 });
  await east.serve(...FARM);
  task.finish();
  await task.expectOneWholeRun();
});

test("the caller's runner is killed, and the next one rejoins the workflow", async () => {
  const task = await heldTask('Outlast the caller');
  const { runner_pid } = await caller.task(task.id);
  caller.signal('KILL', runner_pid);
  await expect.poll(async () => (await caller.task(task.id)).runner_pid).toSatisfy((pid) => pid && pid !== runner_pid);
  task.finish();
  await task.expectOneWholeRun();
});

test('the server is killed and restarted, and nothing is lost or done twice', async () => {
  const [running, ended] = await Promise.all(['Outlast the server', 'End while it is away'].map(heldTask));
  await lab.temporal.kill();
  ended.finish();
  await expect.poll(() => stepOf(running)).toContain('cannot reach Temporal');
  expect((await caller.delegate('Start now')).error).toMatchObject({
    code: 'agent_unavailable',
    message: expect.stringContaining('Cannot reach Temporal at'),
  });
  await lab.temporal.start();

  await ended.expectOneWholeRun();
  running.finish();
  await running.expectOneWholeRun();
});

test('a partition that heals in time costs nothing', async () => {
  const task = await heldTask('Outlast a partition');
  east.host.cutOff();
  await expect.poll(() => stepOf(task)).toBe(`the worker ${east.name} is out of touch`);
  task.finish();
  east.host.reconnect();
  await task.expectOneWholeRun();
});

test('a partition that lasts ends the task runner_lost, and the worker stops it when it is back', async () => {
  caller.configure({ cluster: { lost_after: '3s' }, agents: { farm: { pool: 'farm' } } });
  const task = await heldTask('Be given up');
  east.host.cutOff();
  const outcome = await caller.one(['wait', task.id]);
  expect(outcome).toMatchObject({ exit_reason: 'runner_lost', summary: 'Begun.' });
  expect(task.hasHungUp()).toBe(false);

  east.host.reconnect();
  await expect.poll(task.hasHungUp).toBe(true);
  expect(await caller.one(['show', task.id])).toEqual(outcome);
});
