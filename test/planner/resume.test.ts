import { rmSync } from 'node:fs';
import { expect } from 'vitest';
import { OTHER_SERVER, refusal, test } from './desk.ts';

test('a resume keeps what the task had, whatever the settings say now', async ({ desk }) => {
  const ended = await desk.delegate({ context: 'c', name: 'n', access: 'read', ceiling: '1m', output_schema: {} });
  desk.config({ model: 'other', base_url: OTHER_SERVER, ceiling: '9h', verify: 'false' });
  const resumed = await desk.resume(ended, {}, { ...desk.user, defaults: { access: 'full' } });
  expect(resumed).toEqual({ ...ended, settings: { ...ended.settings, max_processes: expect.any(Number) } });
});

test('a batch takes new settings, and keeps its own cap and pool', async ({ desk }) => {
  desk.install('codex');
  const { tasks } = await desk.batch({
    concurrency: 5,
    max_tokens: 100,
    tasks: [
      { goal: 'a', name: 'a' },
      { goal: 'b', after: 'a' },
    ],
  });
  const plan = await desk.planner.resume({ id: 'id', agent: 'codex', ceiling: '8h' }, tasks, desk.user);
  expect(plan).toMatchObject({ concurrency: 5, ownPool: true, max_tokens: 100 });
  expect(plan.tasks[1]).toMatchObject({
    goal: 'b',
    after: [0],
    agent: { name: 'codex' },
    settings: { ceiling: 28_800_000 },
  });
  expect(plan.tasks[1].agent.model).toBeUndefined();
  const richer = await desk.planner.resume({ id: 'id', max_tokens: 900 }, tasks, desk.user);
  expect([richer.max_tokens, richer.tasks[0].settings.max_tokens]).toEqual([900, 900]);
});

test('an agent gains nothing by resuming', async ({ desk, world }) => {
  const ended = await desk.delegate({ access: 'full', max_iterations: 5 });
  const { settings } = await desk.resume(ended, { max_iterations: 500 }, desk.agent);
  expect(settings).toMatchObject({ access: 'write', max_iterations: 5 });
  const elsewhere = await desk.delegate({ cwd: world.home });
  await expect(desk.resume(elsewhere, {}, desk.agent)).rejects.toMatchObject(refusal('access_denied'));
});

test('an ask stays the same ask, while its folder is there', async ({ desk }) => {
  const folder = await desk.project('Target', { agents: { Main: { instructions: 'Cite.' } } });
  const ended = await desk.ask('Target');
  expect(await desk.resume(ended)).toMatchObject({ ask: ended.ask, agent: ended.agent, lineage: ended.lineage });
  rmSync(folder, { recursive: true });
  await expect(desk.resume(ended)).rejects.toThrow('does not exist');
});
