import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { refusal, SERVER, test } from './desk.ts';

const AGENTS = { builtin: { model: 'small', base_url: SERVER }, farm: { pool: 'farm' } };
const IDLE = { description: null, state: 'idle', kind: null, message: null, queued: 0 };

const worker = (name, projects, more) => ({
  name,
  present: true,
  pools: ['farm'],
  projects: projects.map((project) => ({ name: project, agents: [{ address: `${project}/Main`, ...IDLE }] })),
  ...more,
});

test.beforeEach(({ desk }) => {
  desk.config({ cluster: 'temporal.test:7233', agents: AGENTS });
  desk.workers = [worker('east', ['Shop', 'Billing'])];
});

test("a pool's task goes to the same folder of the same project", async ({ desk, world }) => {
  const shop = await desk.project('Shop');
  world.write(`${shop}/docs/guide.md`, '');
  const { agent } = await desk.delegate({ agent: 'farm', cwd: `${shop}/docs` });
  expect(agent.remote).toMatchObject({ pool: 'farm', project: 'Shop', folder: 'docs' });
});

test('a repository that is no project is never taken for one of the pool', async ({ desk, world }) => {
  desk.workers = [worker('east', ['Shop'])];
  expect((await desk.delegate({ agent: 'farm' })).agent.remote).toMatchObject({ project: 'Shop', folder: '' });
  world.repository();
  await expect(desk.delegate({ agent: 'farm' })).rejects.toMatchObject(refusal('cwd_required', 'works in Shop'));
});

test('what nobody serves is refused, with the command that would serve it', async ({ desk }) => {
  const cwd = await desk.project('Shop');
  desk.workers = [worker('east', ['Shop'], { present: false }), worker('west', ['Shop'], { pools: [] })];
  await expect(desk.delegate({ agent: 'farm', cwd })).rejects.toMatchObject(
    refusal('agent_unavailable', 'Out of touch: east. Run `errand worker --project Shop --pool farm`'),
  );
  desk.config({ agents: AGENTS });
  await expect(desk.delegate({ agent: 'farm', cwd })).rejects.toMatchObject(refusal('agent_unavailable', '`cluster`'));
});

test('a project of this machine hides a remote one of its name', async ({ desk }) => {
  await desk.project('Shop');
  expect((await desk.ask('Shop/Main')).agent.remote).toBeUndefined();
  expect((await desk.ask('billing')).agent.remote).toMatchObject({ project: 'Billing' });
  await expect(desk.ask('Biling/Main')).rejects.toMatchObject(refusal('unknown_agent', 'Billing/Main'));
});

test("a call cannot choose a remote agent's model or server", async ({ desk }) => {
  for (const choice of [{ model: 'other' }, { base_url: SERVER }]) {
    await expect(desk.ask('Billing/Main', choice)).rejects.toMatchObject(refusal('invalid_input', 'another machine'));
  }
});

test('each task takes an equal share of the budget, and only the limits that were chosen', async ({ desk }) => {
  const tasks = [{ goal: 'One', inactivity: '1m' }, { goal: 'Two', max_tokens: 100 }, { goal: 'Three' }];
  const cwd = await desk.project('Shop');
  const plan = await desk.batch({ agent: 'farm', cwd, tasks, max_tokens: 1000, max_cost_usd: 3 });
  expect(plan.tasks.map(({ limits }) => [limits.max_tokens, limits.max_cost_usd, 'inactivity' in limits])).toEqual([
    [333, 1, true],
    [100, 1, false],
    [333, 1, false],
  ]);
  expect(plan.tasks[2].limits).toMatchObject({ max_depth: 1, max_hops: 4 });
});

test('a task that cannot travel is refused before it starts', async ({ desk }) => {
  const cwd = await desk.project('Shop');
  const output_schema = { description: randomBytes(750_000).toString('base64') };
  const context = randomBytes(1_400_000).toString('base64');
  await expect(desk.delegate({ agent: 'farm', cwd, context, output_schema })).rejects.toMatchObject(
    refusal('limit_exceeded', 'Even compressed'),
  );
  const chain = [
    { goal: 'First', name: 'first' },
    { goal: 'Second', after: ['first'] },
  ];
  await expect(desk.batch({ agent: 'farm', cwd, worktree: true, tasks: chain })).rejects.toMatchObject(
    refusal('unsupported', 'earlier task'),
  );
});

test("a worker does a task and its children itself, though the project's file names the pool", async ({ desk }) => {
  const cwd = await desk.project('Shop', { subagent: 'farm' });
  const lineage = { depth: 2, asked: ['Billing/Main'] };
  const remote = {
    isAgent: false,
    machine: 'm',
    name: 'n',
    lineage,
    needsSandbox: false,
    projects: ['Shop'],
    slots: 2,
  };
  expect((await desk.delegate({ cwd })).agent.name).toBe('farm');
  const arrived = await desk.delegate({ max_depth: 3 }, { ...desk.agent, cwd, remote });
  expect(arrived).toMatchObject({ agent: { name: 'builtin' }, lineage });
  expect((await desk.delegate({}, desk.as(arrived))).agent.name).toBe('builtin');
});
