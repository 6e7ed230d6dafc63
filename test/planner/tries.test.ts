import { expect } from 'vitest';
import { requestOf } from '../../src/drivers/remote/request.ts';
import { SERVER, test } from './desk.ts';

const planned = ({ settings, worktree }) => [settings.tries, worktree];

test('tries imply a worktree, and a call that cannot have them is refused', async ({ desk, world }) => {
  const asked = { tries: 3, verify: 'true' };
  await expect(desk.delegate(asked)).rejects.toThrow('needs a git repository');
  world.repository();
  expect(planned(await desk.delegate(asked))).toEqual([3, true]);
  await expect(desk.delegate({ tries: 3 })).rejects.toThrow('tries needs verify');
  await expect(desk.delegate({ ...asked, worktree: false })).rejects.toThrow('worktree is false');
  await desk.project('Target');
  await expect(desk.ask('Target', asked)).rejects.toThrow('An ask goes on in its conversation');
  desk.file({ worktree: false });
  expect(planned(await desk.delegate(asked))).toEqual([3, true]);
});

test('a default holds only for the tasks that can have tries', async ({ desk, world }) => {
  desk.file({ tries: 2 });
  expect(planned(await desk.delegate({ verify: 'true' }))).toEqual([1, false]);
  world.repository();
  const tasks = [{ verify: 'true' }, {}, { verify: 'true', worktree: false }, { verify: 'true', tries: 1 }];
  const plan = await desk.batch({ tasks: tasks.map((task) => ({ goal: 'Work', ...task })) });
  expect(plan.tasks.map(planned)).toEqual([
    [2, true],
    [1, false],
    [1, false],
    [1, false],
  ]);
});

test('tries travel to a worker, and never go on from this machine to another', async ({ desk, world }) => {
  const builtin = { model: 'small', base_url: SERVER, fallback: 'farm' };
  desk.config({ cluster: 'temporal.test:7233', agents: { builtin, farm: { pool: 'farm' } } });
  desk.workers = [{ name: 'east', present: true, pools: ['farm'], projects: [{ name: 'Shop', agents: [] }] }];
  const asked = { cwd: await desk.project('Shop'), tries: 3, verify: 'true' };
  world.repository({}, asked.cwd);
  const spec = await desk.delegate({ ...asked, agent: 'farm' });
  const { checks } = requestOf({ spec, destination: spec.agent.remote, dependencies: [] });
  expect(checks).toMatchObject({ tries: 3, worktree: true, verify: 'true' });
  const local = await desk.delegate({ ...asked, agent: 'builtin' });
  expect(local).toMatchObject({ fallbacks: [], warnings: [expect.stringContaining('on another machine')] });
});
