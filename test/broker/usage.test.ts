// Tasks are stored and ended here as a runner would, so that every kind of spending can be had without an agent.
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { createBroker } from '../../src/broker/broker.ts';
import { addProject } from '../../src/config/projects.ts';
import { saveActivity } from '../../src/store/transitions.ts';
import { queueTask, storeOf, taskWriter } from '../store/support.ts';
import { test } from '../support/test.ts';

const TOKENS = { input: 100, output: 10 };
const PRICED = { tokens: TOKENS, costUsd: 0.1 };
const UNPRICED = { tokens: TOKENS };

async function open(world) {
  const store = await storeOf(world);
  // No runner could end the tasks that are left live, so the world must not try to stop them.
  world.onDestroy(() => rmSync(store.db.file));
  const writer = await taskWriter(store, world.cwd);
  const as = (caller) => createBroker({ store, env: world.env })({ id: 'me', kind: 'user', cwd: world.cwd, ...caller });
  async function add(figures = {}, { agent = 'builtin', reason = 'completed', ...described } = {}) {
    const task = await writer.add({ ...described, reason: null });
    const record = { tokens: null, costUsd: null, ...figures };
    await store.write(() => saveActivity(store.db, task, { agent, phase: 'tool', lastSignAt: 0, windowMs: 0 }, record));
    if (reason) await writer.end(task, { reason, record });
    return task;
  }
  const person = as({});
  const column = async (field, query) =>
    Object.fromEntries((await person.usage(query)).groups.map((group) => [group.key, group[field]]));
  return { store, as, person, add, column };
}

test('every task counts once: descendants, resumes and those that still run', async ({ world }) => {
  const { person, add } = await open(world);
  expect((await person.usage()).total).toMatchObject({ tasks: 0, tokens: { input: 0, output: 0 }, cost_usd: 0 });
  const lead = await add(PRICED);
  await add(PRICED, { parent: await add(PRICED, { parent: lead, agent: 'codex' }), agent: 'codex' });
  await add(PRICED, { resumes: lead });
  await add(PRICED, { reason: null, agent: 'codex' });

  expect(await person.usage()).toMatchObject({
    total: { tasks: 5, tokens: { input: 500, output: 50 }, cost_usd: 0.5 },
    groups: [
      { key: 'codex', tasks: 3, cost_usd: 0.3 },
      { key: 'builtin', tasks: 2, cost_usd: 0.2 },
    ],
  });
});

test.for([
  ['tokens without a price', UNPRICED, 'completed', null],
  ['an agent that reports nothing', {}, 'completed', null],
  ['a silent agent that was stopped', {}, 'stopped', null],
  ['a provider that failed after some work', { toolCalls: 1 }, 'provider_error', null],
  ['a provider that refused at once', { toolCalls: 0 }, 'provider_error', 0.1],
  ['an agent that did not start', {}, 'launch_error', 0.1],
  ['a free model', { tokens: TOKENS, costUsd: 0 }, 'completed', 0.1],
])('the cost of a priced task and %s', async ([, figures, reason, cost_usd], { world }) => {
  const { person, add } = await open(world);
  const lead = await add({ tokens: TOKENS, costUsd: 0 });
  await add(PRICED, { parent: lead });
  await add(figures, { parent: lead, reason });

  expect((await person.usage()).total).toMatchObject({ cost_usd, known_cost_usd: 0.1 });
  expect((await person.show([lead.id])).results[0].descendants.cost_usd).toBe(cost_usd);
});

test('a queued task has spent nothing, and counts for the model that it is to use', async ({ world }) => {
  const { store, column } = await open(world);
  await queueTask(store);
  expect(await column('cost_usd', { by: 'model' })).toEqual({ scripted: 0 });
});

test('each try counts for its own agent and model, and the task once in the total', async ({ world }) => {
  const { person, add, column } = await open(world);
  const failed = { agent: 'local', model: 'small', exit_reason: 'verify_failed', tokens: TOKENS, cost_usd: null };
  await add({ ...PRICED, model: 'large', tries: [failed, failed] }, { agent: 'claude' });

  expect(await person.usage()).toMatchObject({
    total: { tasks: 1, tokens: { input: 300 }, cost_usd: null, known_cost_usd: 0.1, tasks_without_cost: 1 },
    groups: [
      { key: 'claude', tasks: 1, tokens: TOKENS, cost_usd: 0.1 },
      { key: 'local', tasks: 1, tokens: { input: 200 }, cost_usd: null },
    ],
  });
  expect(await column('cost_usd', { by: 'model' })).toEqual({ large: 0.1, small: null });
  expect(Object.values(await column('tasks', { by: 'day' }))).toEqual([1]);
});

test("a remote task's descendants count, and only once if its worker shares the store", async ({ world }) => {
  const { person, add, column } = await open(world);
  const descendants = { counts: { completed: 1, failed: 1 }, tokens: TOKENS, cost_usd: 0.2 };
  const lead = await add(PRICED);
  await add({ ...PRICED, relay: { task: 'elsewhere', descendants } }, { parent: lead });
  expect(await column('tasks', { by: 'model' })).toEqual({ scripted: 2, null: 2 });
  expect((await person.show([lead.id])).results[0].descendants).toMatchObject({ cost_usd: 0.3 });

  const onWorker = await add(PRICED);
  await add({ ...PRICED, relay: { task: onWorker.id } });
  expect((await person.usage()).total).toMatchObject({ tasks: 5, cost_usd: 0.5 });

  await add({ ...PRICED, relay: { counted: { tokens: TOKENS, cost_usd: null } } });
  expect((await person.usage()).total).toMatchObject({ cost_usd: null, known_cost_usd: 0.6 });
});

test('a task counts on the local day on which it ended', async ({ world }) => {
  const { add, column } = await open(world);
  vi.stubEnv('TZ', 'Asia/Tokyo');
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers().unstubAllEnvs());
  for (const time of ['2024-03-01T14:59:59Z', '2024-03-01T15:00:00Z', '2024-03-02T14:00:00Z']) {
    vi.setSystemTime(time);
    await add(PRICED);
  }
  expect(Object.entries(await column('tasks', { by: 'day' }))).toEqual([
    ['2024-03-02', 2],
    ['2024-03-01', 1],
  ]);

  await add(PRICED, { reason: null, agent: 'running' });
  vi.setSystemTime('2024-03-02T15:00:00Z');
  expect(await column('tasks', { since: '2h' })).toEqual({ builtin: 1, running: 1 });
  expect(await column('tasks', { since: 60 })).toEqual({ running: 1 });
});

test('work outside a project counts for its repository, also from a worktree that is gone', async ({ world }) => {
  const { add, column } = await open(world);
  const [shop, notes, linked] = ['shop', 'notes', 'linked'].map((name) => join(world.root, name));
  world.repository({ 'src/a.txt': '' });
  world.git(['worktree', 'add', '-q', linked]);
  for (const folder of [shop, notes]) mkdirSync(folder);
  const lead = await add(PRICED, { spec: { cwd: join(world.cwd, 'src') } });
  for (const cwd of [linked, join(world.root, 'gone'), notes, shop]) await add(PRICED, { parent: lead, spec: { cwd } });
  await addProject({ home: world.errandHome, folder: shop, name: 'Shop' });
  await add(PRICED, { spec: { cwd: shop, project: 'Shop' } });

  expect(await column('tasks', { by: 'project' })).toEqual({ [world.cwd]: 3, Shop: 2, [notes]: 1 });
});

test('a task sees only what its own piece of work has started', async ({ world }) => {
  const { as, add } = await open(world);
  const first = await add(PRICED);
  const resumed = await add(PRICED, { resumes: first, reason: null });
  for (const parent of [first, resumed, await add(PRICED)]) await add(PRICED, { parent });

  const { total } = await as({ task: { id: resumed.id, resumedIds: [first.id] } }).usage();
  expect(total).toMatchObject({ tasks: 2, cost_usd: 0.2 });
});

test('a wrong query is refused with its cause', async ({ world }) => {
  const { person } = await open(world);
  await expect(person.usage({ by: 'colour' })).rejects.toThrow('agent, model, project, day, not "colour"');
  await expect(person.usage({ since: 'lately' })).rejects.toThrow('since must be a duration');
  await expect(person.usage({ since: new Date() })).rejects.toThrow('since must be a duration');
  await expect(person.usage({ group: 'day' })).rejects.toThrow('no "group"');
  await expect(person.usage('7d')).rejects.toThrow('must be an object');
});
