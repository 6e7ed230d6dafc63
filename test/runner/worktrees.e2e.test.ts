import { join } from 'node:path';
import { expect } from 'vitest';
import { addProjects } from '../support/projects.ts';
import { batch, reasons, write } from '../support/steps.ts';
import { test } from '../support/test.ts';

const json = async (world, ...args) => (await world.errand([...args, '--json'])).json;

test('changes pass along a chain in which only some tasks asked for a worktree', async ({ world, model }) => {
  world.repository();
  await model({
    sibling: 'Done.',
    first: [write('1', 'a'), 'Done.'],
    second: [{ shell: 'cp 1 2' }, 'Done.'],
    third: [{ shell: 'cat 1 2 > 3' }, 'Done.'],
    apart: 'Done.',
  });
  const { json: outcome } = await batch(world, {
    context: 'Work.',
    concurrency: 1,
    tasks: [
      { goal: 'sibling', worktree: true },
      { goal: 'first', name: 'a' },
      { goal: 'second', name: 'b', after: 'a', worktree: true },
      { goal: 'third', after: 'b' },
      { goal: 'apart', after: 'b', worktree: false },
    ],
  });
  expect(outcome.results[3].warnings.join()).toContain('ran in a worktree');
  expect(outcome.results[4].warnings.join()).toContain('did not get the changes of "b"');
  await world.errand(['merge', outcome.batch_id]);
  expect(world.read('3')).toBe('aa');
});

test('a set-up that failed is run again by a resume, and is not the work of the task', async ({ world, model }) => {
  world.repository();
  const ready = join(world.root, 'ready');
  world.write(join(world.errandHome, 'config.yaml'), `worktree_setup: echo made > tool && test -e ${ready}`);
  await model([{ shell: 'cp tool result' }, 'Done.']);
  const [failed] = (await json(world, 'delegate', 'Use the tool', '--worktree')).results;
  expect([failed.exit_reason, failed.worktree]).toEqual(['launch_error', undefined]);

  world.write(ready, '');
  const [resumed] = (await json(world, 'resume', failed.task_id)).results;
  expect((await json(world, 'resume', resumed.task_id, '--cwd', world.home)).error.message).toContain('cannot move');
  expect((await json(world, 'merge', resumed.task_id)).results).toMatchObject([{ state: 'merged', files: ['result'] }]);
});

test('the answer to a question goes on in the worktree of the ask, under its check', async ({ world, model }) => {
  const { Plugin } = await addProjects(world, { Plugin: {} });
  world.repository({}, Plugin);
  await model([write('draft', '1'), 'QUESTION: Which name?', { shell: 'mv draft final' }, 'Done.']);
  await json(world, 'ask', 'Plugin', 'Write it', '--worktree', '--verify', 'test -e final');
  const [answered] = (await json(world, 'ask', 'Plugin', 'Call it final')).results;
  expect(answered).toMatchObject({ status: 'completed', verify: { passed: true } });
  expect(world.exists(join(Plugin, 'final'))).toBe(false);
  await world.errand(['merge', answered.task_id]);
  expect(world.read(join(Plugin, 'final'))).toBe('1');
});

test('a fallback goes on in the worktree where the first agent stopped', async ({ world, model }) => {
  world.repository();
  const spent = { status: 429, error: { error: { code: 'insufficient_quota', message: 'Quota exceeded' } } };
  await model(({ model: name, results }) =>
    name === 'spare'
      ? [{ shell: 'cp half whole' }, 'Done.'][results.length - 1]
      : [write('half', '1'), spent][results.length],
  );
  const agents = { dear: { model: 'dear', fallback: 'spare' }, spare: { model: 'spare' } };
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents }));
  const { batch_id } = await json(world, 'delegate', 'Do the work', '--worktree', '--agent', 'dear');
  expect((await json(world, 'merge', batch_id)).results).toMatchObject([{ files: ['half', 'whole'] }]);
});

test("a lead's outcome says where its subagents' work still lies", async ({ world, model }) => {
  world.repository();
  await model({
    Lead: [{ tool: 'delegate_task', args: { goal: 'Write a.txt', worktree: true } }, 'All done.'],
    'Write a.txt': [write('a.txt', '1'), 'Done.'],
  });
  const [lead] = (await json(world, 'run', 'Lead')).results;
  expect(lead.warnings.join()).toContain('work of its subagents waits');
  await world.errand(['merge', lead.task_id]);
  expect([world.read('a.txt'), (await json(world, 'show', lead.task_id)).results[0].warnings]).toEqual(['1', []]);
});

test('one broken worktree does not stop the merge of the others', async ({ world, model }) => {
  world.repository();
  await model({ one: [write('a', '1'), 'Done.'], two: [write('b', '2'), 'Done.'] });
  const { json: outcome } = await batch(world, { worktree: true, context: 'Work.', tasks: ['one', 'two'] });
  expect(reasons(outcome)).toEqual(['completed', 'completed']);
  const record = join(world.errandHome, 'worktree-records', `${outcome.results[0].task_id}.json`);
  world.write(record, '{');
  const merge = await world.errand(['merge', outcome.batch_id, '--json']);
  expect([merge.code, ...merge.json.results.map(({ state }) => state)]).toEqual([1, 'failed', 'merged']);
});
