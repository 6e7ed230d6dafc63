import { expect } from 'vitest';
import { refusal, SERVER, test } from './desk.ts';

const MINUTE = 60_000;

test('only the user sets approval_wait, and it follows the work down a tree and into a resume', async ({ desk }) => {
  await desk.project('Shop');
  await desk.project('Patient', { approval_wait: '1h' });
  const lead = await desk.run({ approval_wait: '1m', cwd: await desk.project('Home') });
  const specs = await Promise.all([
    desk.delegate({}, desk.as(lead)),
    desk.ask('Shop/Main', {}, desk.as(lead)),
    desk.ask('Patient/Main', {}, desk.as(lead)),
    desk.resume(lead),
  ]);
  expect(specs.map(({ settings }) => settings.approval_wait)).toEqual([MINUTE, MINUTE, MINUTE, MINUTE]);

  await expect(desk.delegate({ approval_wait: '1m' }, desk.agent)).rejects.toMatchObject(refusal('access_denied'));
  desk.file({ approval_wait: '1h' });
  await expect(desk.delegate()).rejects.toMatchObject(refusal('untrusted_project', 'approval_wait'));
});

test('a task for another machine is told that approval_wait does not go with it', async ({ desk }) => {
  const agents = { builtin: { model: 'small', base_url: SERVER }, farm: { pool: 'farm' } };
  desk.config({ cluster: 'temporal.test:7233', agents });
  desk.workers = [{ name: 'east', present: true, pools: ['farm'], projects: [{ name: 'Shop', agents: [] }] }];
  const { warnings } = await desk.delegate({ agent: 'farm', approval_wait: '1m' });
  expect(warnings).toEqual([expect.stringContaining('does not reach another machine')]);

  desk.config({ cluster: 'temporal.test:7233', agents, approval_wait: '1m' });
  expect((await desk.delegate({ agent: 'farm' })).warnings).toEqual(warnings);
  desk.config({
    cluster: 'temporal.test:7233',
    agents: { farm: { pool: 'farm', approval_wait: '0s' } },
    approval_wait: '1m',
  });
  expect((await desk.delegate({ agent: 'farm' })).warnings).toEqual([]);
});
