import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { query, statuses } from '../support/inspect.ts';
import { connect } from '../support/mcp.ts';
import { addProjects } from '../support/projects.ts';
import { batch, write } from '../support/steps.ts';
import { test } from '../support/test.ts';

const json = async (world, ...args) => (await world.errand([...args, '--json'])).json;
const first = async (world, ...args) => (await json(world, ...args)).results[0];
const detached = async (world, ...args) => (await first(world, ...args, '--detach')).task_id;
const short = (id) => id.slice(0, 8);

/**
 * A model that obeys its last prompt. `make NAME` writes that file, and `ask` ends with a question. `hold` waits for
 * the gate first. Any other prompt is repeated as the answer.
 */
function obedient(held = () => {}) {
  const made = new Set();
  return async ({ lastPrompt }) => {
    if (/\bhold\b/.test(lastPrompt)) await held();
    const [, name] = /\bmake (\w+)/.exec(lastPrompt) ?? [];
    if (name && !made.has(name)) {
      made.add(name);
      return write(name, name);
    }
    return /\bask\b/.test(lastPrompt) ? 'QUESTION: Which?' : `Heard: ${lastPrompt}`;
  };
}

test('a result links to the task that it resumed and to the latest, and otherwise stays as it was', async ({
  world,
  model,
}) => {
  await model(obedient());
  const asked = await first(world, 'delegate', 'ask');
  expect([asked.continues, asked.latest]).toEqual([undefined, undefined]);
  const second = await first(world, 'resume', asked.task_id, 'ask again');
  const third = await first(world, 'resume', asked.task_id, 'v2');

  const latest = { task_id: third.task_id, status: 'completed', exit_reason: 'completed' };
  expect([second.continues, third.continues, third.latest]).toEqual([asked.task_id, second.task_id, undefined]);
  const { results } = await json(world, 'show', asked.task_id, second.task_id);
  expect(results).toEqual([
    { ...asked, latest, next: undefined },
    { ...second, latest, next: undefined },
  ]);

  const { stdout } = await world.errand(['show', second.task_id]);
  expect(stdout).toMatch(
    new RegExp(`Continues: +${short(asked.task_id)}\n +Latest: +${short(third.task_id)}.*completed`),
  );
  const mcp = await connect(world);
  const read = await mcp.call('control_task', { action: 'read', id: second.task_id });
  expect(read.results).toMatchObject([{ status: 'blocked', continues: asked.task_id, latest }]);
});

test('a batch is merged and resumed as its pieces now stand', async ({ world, model }) => {
  world.repository();
  await model(obedient());
  const tasks = [{ goal: 'make a and ask' }, { goal: 'make b and ask' }];
  const {
    batch_id,
    results: [a, b],
  } = (await batch(world, { worktree: true, tasks })).json;
  const answered = await first(world, 'resume', a.task_id, 'make a2');

  expect((await json(world, 'merge', batch_id)).results).toMatchObject([
    { task_id: answered.task_id, state: 'merged', files: ['a', 'a2'] },
    { task_id: b.task_id, state: 'skipped' },
  ]);
  expect((await json(world, 'resume', batch_id, 'make b2')).results).toMatchObject([{ continues: b.task_id }]);
  expect((await json(world, 'resume', batch_id, 'more')).error.code).toBe('wrong_state');
  expect(await first(world, 'diff', b.task_id)).toMatchObject({ files: ['b', 'b2'] });
  expect(await first(world, 'discard', b.task_id)).toMatchObject({ state: 'discarded', files: ['b', 'b2'] });
});

test.for(['task_id', 'batch_id'])(
  'resumes by %s at the same moment run in turn, in one worktree',
  async (idField, { world, model }) => {
    world.repository();
    const held = gate();
    const { requests } = await model(obedient(held));
    // It changes nothing, so it leaves no worktree and each resume could make its own.
    const started = await json(world, 'delegate', 'ask', '--worktree');
    const id = started[idField] ?? started.results[0][idField];
    const names = ['a', 'b', 'c', 'd'];
    const ids = await Promise.all(names.map((name) => detached(world, 'resume', id, `hold and make ${name}`)));
    held.open();

    const { results } = await json(world, 'wait', ...ids);
    expect(results.map(({ files_modified }) => files_modified)).toEqual(names.map((name) => [name]));
    expect(new Set(results.map(({ continues }) => continues)).size).toBe(names.length);
    expect(new Set(results.map(({ worktree }) => worktree.path)).size).toBe(1);
    // One conversation holds the question, and a call and an answer for each resume.
    expect(requests.at(-1).turn).toBe(2 * names.length);
    expect(await first(world, 'merge', id)).toMatchObject({ state: 'merged', files: names });
  },
);

test('a resume that is stopped in the queue neither frees nor loses the worktree', async ({ world, model }) => {
  world.repository();
  const held = gate();
  await model(obedient(held));
  const { task_id } = await first(world, 'delegate', 'ask', '--worktree');
  const running = await detached(world, 'resume', task_id, 'hold and make a');
  const stopped = await detached(world, 'resume', task_id, 'make never');
  await world.errand(['stop', stopped]);
  await world.errand(['wait', stopped]);
  await held.reached;
  expect(await first(world, 'discard', stopped)).toMatchObject({ state: 'skipped', message: 'It is still running.' });

  const last = await first(world, 'resume', running, 'make b', '--detach');
  expect(last).toMatchObject({ status: 'queued', continues: stopped, activity: `after ${short(running)}` });
  held.open();
  expect(await first(world, 'wait', last.task_id)).toMatchObject({ status: 'completed' });
  expect(await first(world, 'merge', task_id)).toMatchObject({ state: 'merged', files: ['a', 'b'] });
});

test('a waiting resume goes on however the one before it ends, and learns of its question', async ({
  world,
  model,
}) => {
  const held = gate();
  await model(obedient(held));
  const { task_id } = await first(world, 'delegate', 'Start');
  await detached(world, 'resume', task_id, 'hold, then ask');
  const waiting = await detached(world, 'resume', task_id);
  await world.errand(['stop', waiting]);
  const last = await detached(world, 'resume', task_id);
  held.open();
  const outcome = await first(world, 'wait', last);
  expect(outcome.warnings).toEqual(['it was resumed with no answer to its question: Which?']);
  expect(statuses(world)).toEqual(['completed', 'blocked', 'interrupted', 'blocked']);
});

test.for([
  ['merge', ['a', 'b', 'c']],
  ['discard', ['b', 'c']],
])('after a %s, two resumes share one new worktree', async ([action, files], { world, model }) => {
  world.repository();
  const held = gate();
  await model(obedient(held));
  const { task_id } = await first(world, 'delegate', 'make a', '--worktree');
  await world.errand([action, task_id]);
  await detached(world, 'resume', task_id, 'hold and make b');
  const last = await detached(world, 'resume', task_id, 'make c');
  held.open();
  await world.errand(['wait', last]);
  expect(await first(world, 'merge', task_id)).toMatchObject({ state: 'merged', files: ['b', 'c'] });
  expect(['a', 'b', 'c'].filter(world.exists)).toEqual(files);
});

test('both branches of a piece that an older build forked can be merged', async ({ world, model }) => {
  world.repository();
  await model(obedient());
  const root = await first(world, 'delegate', 'ask', '--worktree');
  const older = await first(world, 'resume', root.task_id, 'make a');
  const link = (from, to) => query(world, 'UPDATE tasks SET resumes_id = ? WHERE id = ?', to, from);
  link(older.task_id, null);
  const newer = await first(world, 'resume', root.task_id, 'make b');
  link(older.task_id, root.task_id);

  expect((await first(world, 'show', root.task_id)).latest.task_id).toBe(newer.task_id);
  expect(await first(world, 'merge', older.task_id)).toMatchObject({ state: 'merged', files: ['a'] });
  expect(await first(world, 'merge', root.task_id)).toMatchObject({ state: 'merged', files: ['b'] });
});

test("an asked agent's conversation holds many pieces", async ({ world, model }) => {
  await model(obedient());
  await addProjects(world, { Shop: {} });
  const one = await first(world, 'ask', 'Shop', 'One');
  const two = await first(world, 'ask', 'Shop', 'Two');
  const resumed = await first(world, 'resume', one.task_id, 'More');
  const { results } = await json(world, 'show', one.task_id, two.task_id);
  expect(results.map(({ latest }) => latest?.task_id)).toEqual([resumed.task_id, undefined]);
});

test('gc removes a piece whole or not at all', async ({ world, model }) => {
  world.repository();
  await model(obedient());
  const gc = async () => (await json(world, 'gc', '--max-age', '0')).tasks_removed;
  const { task_id } = await first(world, 'delegate', 'ask', '--worktree');
  await world.errand(['resume', task_id, 'ask again']);
  await world.errand(['resume', task_id, 'make a']);
  await world.errand(['delegate', 'Unrelated']);

  expect(await gc()).toBe(1);
  expect(await first(world, 'merge', task_id)).toMatchObject({ state: 'merged', files: ['a'] });
  expect(await gc()).toBe(3);
});

test('an agent cannot reach a task with more access through the id of its own', async ({ world, model }) => {
  await model(obedient());
  const mcp = await connect(world);
  const [{ task_id }] = (await mcp.run('delegate_task', { goal: 'ask' })).results;
  await world.errand(['resume', task_id, 'ask again', '--access', 'full']);
  const { error } = await mcp.call('control_task', { action: 'resume', id: task_id, message: 'More' });
  expect(error.code).toBe('access_denied');
  expect(statuses(world)).toHaveLength(2);
});

test('a lead cannot resume its child once the user has gone on with it', async ({ world, model }) => {
  const delegate = (args) => ({ tool: 'delegate_task', args });
  const childId = () => query(world, 'SELECT id FROM tasks WHERE parent_id IS NOT NULL')[0].id;
  await model({
    Child: 'QUESTION: Which?',
    Lead: [
      delegate({ goal: 'Child' }),
      async () => {
        await world.errand(['resume', childId(), 'Mine']);
        return delegate({ action: 'resume', subagent_id: childId(), message: 'More' });
      },
      ({ results }) => results.at(-1),
    ],
  });
  expect((await first(world, 'run', 'Lead')).summary).toContain('which this task did not start');
  expect(statuses(world)).toHaveLength(3);
});

test.for([
  ['sandbox', 'off'],
  ['env-allow', 'SOME_TOKEN'],
])('an agent does not get the --%s that the user gave to a later resume', async ([flag, value], { world, model }) => {
  await model(obedient());
  const mcp = await connect(world);
  const { task_id: id } = (await mcp.call('delegate_task', { goal: 'hello' })).results[0];
  const again = () => mcp.call('control_task', { action: 'resume', id, message: 'again' });
  await first(world, 'resume', id, 'more');
  expect((await again()).results[0].status).toBe('completed');
  await first(world, 'resume', id, 'more', `--${flag}`, value);
  expect(JSON.stringify(await again())).toContain(`resumed with a wider ${flag.replace('-', '_')}`);
});

test('a resume with `worktree: false` stays in the worktree while there is one, and then uses the checkout', async ({
  world,
  model,
}) => {
  world.repository();
  await model(obedient());
  const { task_id: id } = await first(world, 'delegate', 'make a', '--worktree');
  const mcp = await connect(world);
  const resume = async (message) =>
    (await mcp.call('control_task', { action: 'resume', id, message, worktree: false })).results[0];
  const second = await resume('make b');
  expect(await first(world, 'merge', second.task_id)).toMatchObject({ state: 'merged', files: ['a', 'b'] });
  expect(await resume('make c')).toMatchObject({ status: 'completed', files_modified: ['c'] });
  expect(world.read('c')).toBe('c');
});
