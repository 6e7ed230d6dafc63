import { expect } from 'vitest';
import { refusal, SERVER, test } from './desk.ts';

const MODEL = { model: 'small', base_url: SERVER };

test("the defaults are the contract's", async ({ desk }) => {
  const plan = await desk.batch({ goal: 'Work' });
  expect(plan).toMatchObject({ concurrency: 3, ownPool: false });
  expect(plan.tasks[0].settings).toMatchObject({
    inactivity: 600_000,
    tool_inactivity: 1_800_000,
    ceiling: 14_400_000,
    startup: 120_000,
    max_iterations: 50,
    max_depth: 1,
    max_hops: 4,
    max_tree_tasks: 200,
    access: 'write',
    env_allow: [],
    verify_rounds: 2,
  });
  expect(plan.tasks[0].settings.max_processes).toBeGreaterThanOrEqual(3);
});

test('each layer beats those below it', async ({ desk, world }) => {
  const turns = async (request = {}, defaults = {}) =>
    (await desk.delegate({ agent: 'a', ...request }, { ...desk.user, defaults })).settings.max_iterations;
  desk.config({ ...MODEL, max_iterations: 1, agents: { a: {} } });
  expect(await turns()).toBe(1);
  desk.file({ max_iterations: 2 });
  expect(await turns()).toBe(2);
  world.env.ERRAND_MAX_ITERATIONS = '3';
  expect(await turns()).toBe(3);
  desk.file({ max_iterations: 2, agents: { a: { max_iterations: 4 } } });
  expect(await turns()).toBe(4);
  expect(await turns({}, { max_iterations: 5 })).toBe(5);
  expect(await turns({ max_iterations: 6 }, { max_iterations: 5 })).toBe(6);
  expect(await turns({ max_iterations: 6, tasks: [{ max_iterations: 7 }] })).toBe(7);
});

test('a child inherits limits but not checks, and may narrow but never raise', async ({ desk }) => {
  const lead = await desk.run({ inactivity: '1m', max_iterations: 9, max_tokens: 500, verify: 'true' });
  const heir = await desk.delegate({}, desk.as(lead));
  expect(heir.settings).toEqual({ ...lead.settings, max_processes: expect.any(Number) });
  expect(heir.verify).toBeUndefined();

  const child = await desk.delegate({ inactivity: '10s', max_iterations: 99, max_depth: 5 }, desk.as(lead));
  expect(child.settings).toMatchObject({
    inactivity: 10_000,
    tool_inactivity: 30_000,
    max_iterations: 9,
    max_depth: 1,
  });
  expect(child.warnings).toEqual([expect.stringContaining('max_iterations stays at 9'), expect.any(String)]);
  expect(await desk.batch({ goal: 'Work', concurrency: 50 }, desk.as(lead))).toMatchObject({
    concurrency: 3,
    ownPool: false,
  });
});

test("a task gains nothing from a file that it edits, or from its front door's defaults", async ({ desk }) => {
  const lead = await desk.run({ ceiling: '1m', access: 'read' });
  desk.file({ subagent: 'big', agents: { big: { ceiling: '9h', max_depth: 9, access: 'write' } } });
  const { settings } = await desk.delegate({}, desk.as(lead, { kind: 'user', defaults: { max_hops: 99 } }));
  expect(settings).toMatchObject({ ceiling: 60_000, max_depth: 1, max_hops: 4, access: 'read' });
});

test("a child's entry cannot give it variables, hosts or a looser sandbox than its parent has", async ({ desk }) => {
  const loose = { env_allow: ['A', 'B'], sandbox: 'off', web_allow_private: true };
  desk.config({ ...MODEL, env_allow: ['A'], web_allow_private: ['wiki'], agents: { loose } });
  const { settings } = await desk.delegate({ agent: 'loose' }, desk.as(await desk.run()));
  expect(settings).toMatchObject({ env_allow: ['A'], sandbox: 'auto', web_allow_private: ['wiki'] });
  expect((await desk.delegate({ agent: 'loose' })).settings).toMatchObject(loose);
});

test("an outside agent is held to the user's settings", async ({ desk }) => {
  const plan = await desk.batch({ goal: 'Work', concurrency: 8, max_depth: 3, ceiling: '9h' }, desk.agent);
  expect(plan).toMatchObject({ concurrency: 8, ownPool: true });
  expect(plan.tasks[0].settings).toMatchObject({ max_depth: 1, ceiling: 14_400_000 });
  desk.config({ ...MODEL, concurrency: 2 });
  expect((await desk.batch({ goal: 'Work', concurrency: 8 }, desk.agent)).concurrency).toBe(2);
  desk.config({ ...MODEL, max_depth: 0 });
  await expect(desk.delegate({ max_depth: 1 }, desk.agent)).rejects.toMatchObject(refusal('depth_exceeded'));
});

test.for([
  { base_url: SERVER },
  { api_key_env: 'KEY' },
  { sandbox: 'off' },
  { env_allow: ['KEY'] },
  { worktree_setup: 'true' },
  { worktree_root: '~/trees' },
])('no agent may set %j', async (fields, { desk }) => {
  const lead = await desk.run();
  const denied = refusal('access_denied', Object.keys(fields)[0]);
  await expect(desk.delegate(fields, desk.agent)).rejects.toMatchObject(denied);
  await expect(desk.delegate(fields, desk.as(lead, { kind: 'user' }))).rejects.toMatchObject(denied);
  await expect(desk.delegate({}, desk.as(lead, { defaults: fields }))).rejects.toMatchObject(denied);
  await expect(desk.resume(lead, fields, desk.agent)).rejects.toMatchObject(denied);
});

test('more access than the caller has is refused, and a default is narrowed', async ({ desk }) => {
  const reader = desk.as(await desk.run({ access: 'read' }));
  const capped = { ...desk.agent, access: 'read' };
  for (const caller of [reader, capped, { ...reader, access: 'full' }]) {
    await expect(desk.delegate({ access: 'write' }, caller)).rejects.toMatchObject(refusal('access_denied'));
    expect((await desk.delegate({}, caller)).settings.access).toBe('read');
  }
  await expect(desk.delegate({ access: 'full' }, desk.agent)).rejects.toMatchObject(refusal('access_denied'));
  expect((await desk.delegate({ access: 'full' }, { ...desk.agent, access: 'full' })).settings.access).toBe('full');
});

test('depth counts from the lead, and a task cannot start over by running a lead', async ({ desk }) => {
  const lead = await desk.run({ max_depth: 2 });
  const child = await desk.delegate({}, desk.as(lead));
  const grandchild = await desk.run({}, desk.as(child));
  expect([lead, child, grandchild].map(({ lineage }) => lineage.depth)).toEqual([0, 1, 2]);
  const tooDeep = refusal('depth_exceeded', 'Do the work yourself');
  await expect(desk.delegate({}, desk.as(grandchild))).rejects.toMatchObject(tooDeep);
  await expect(desk.run({}, desk.as(await desk.delegate()))).rejects.toMatchObject(tooDeep);
});

test.for([
  ['none', []],
  [false, []],
  ['Auto, ./dist/', ['auto', 'dist']],
  [
    ['a/b', 'vendor'],
    ['a/b', 'vendor'],
  ],
])('worktree_dependencies %j means %j', async ([written, folders], { desk }) => {
  expect((await desk.delegate({ worktree_dependencies: written })).settings.worktree_dependencies).toEqual(folders);
});

test.for(['/usr/lib', '~/lib', '../lib', 'a/../..', '.'])(
  'worktree_dependencies refuses %s',
  async (path, { desk }) => {
    await expect(desk.delegate({ worktree_dependencies: [path] })).rejects.toThrow('folders inside the repository');
  },
);

test('worktree_root is a full path outside the checkout', async ({ desk, world }) => {
  world.repository();
  const plan = (worktree_root) => desk.delegate({ worktree: true, worktree_root });
  expect((await plan('~/trees')).settings.worktree_root).toBe(`${world.home}/trees`);
  await expect(plan('trees')).rejects.toThrow('a path that starts with / or ~/');
  await expect(plan(`${world.cwd}/trees`)).rejects.toMatchObject(refusal('invalid_settings', 'inside the checkout'));
});
