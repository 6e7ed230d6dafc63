import { join } from 'node:path';
import { expect } from 'vitest';
import { connect } from '../support/mcp.ts';
import { write } from '../support/steps.ts';
import { test } from '../support/test.ts';

const control = (args) => ({ tool: 'control_task', arguments: args });

test("an agent finds its own work that waits, and each result's `next` deals with it", async ({ world, model }) => {
  world.repository();
  await model({
    Ask: ['QUESTION: Which?', 'Thanks.'],
    Write: [write('a', '1\n'), 'Done.', 'Resolved.'],
    Foreign: 'QUESTION: Whose?',
  });
  await world.errand(['delegate', 'Foreign']);
  const mcp = await connect(world);
  const act = (action, fields = {}) => mcp.run('control_task', { action, ...fields });
  const { results } = await mcp.run('delegate_task', { worktree: true, tasks: ['Ask', 'Write'] });
  const [asked, wrote] = results.map(({ task_id }) => task_id.slice(0, 8));
  const calls = [
    control({ action: 'resume', id: asked, message: 'YOUR ANSWER' }),
    control({ action: 'land', ids: [wrote] }),
  ];
  expect(results.map(({ next }) => next)).toEqual(calls);

  // Both outcomes have been fetched, and are listed all the same.
  expect((await act('list')).tasks).toMatchObject([
    { status: 'blocked', waiting: 'question', detail: 'Which?', next: calls[0] },
    { status: 'completed', waiting: 'unmerged', next: calls[1] },
  ]);
  expect((await act('inbox')).items).toMatchObject([
    { kind: 'question', next: calls[0] },
    { kind: 'unmerged', next: calls[1] },
  ]);
  expect((await mcp.follow(results[0])).error.message).toContain('your own words');
  expect((await act('dismiss', { id: asked })).task_ids).toEqual([results[0].task_id]);
  expect((await act('diff', { id: wrote, stat: true })).results).toEqual([
    { task_id: results[1].task_id, state: 'changed', stat: [{ path: 'a', change: 'added', added: 1, deleted: 0 }] },
  ]);

  world.write('a', 'mine\n');
  const [conflict] = (await act('merge', { id: wrote })).results;
  expect(conflict.next).toMatch(/^errand resume /);
  expect(conflict.next_call).toEqual(
    control({ action: 'resume', id: wrote, message: expect.stringContaining('git merge') }),
  );
  expect((await act('inbox')).items).toMatchObject([{ kind: 'conflict', next: conflict.next_call }]);
  expect((await mcp.finish(await mcp.follow({ next: conflict.next_call }))).results).toMatchObject([
    { summary: 'Resolved.' },
  ]);
});

test('a landing that outlasts its call goes on, and the same call joins it', async ({ world, model }) => {
  world.repository();
  world.write(join(world.home, '.gitconfig'), '[user]\nname = test\nemail = test@example.com\n');
  await model({ Alpha: [write('a', '1\n'), 'Done.'], Beta: [write('a', '2\n'), 'Done.'] });
  const mcp = await connect(world, { args: ['--wait', '1s'] });
  const { batch_id } = await mcp.run('delegate_task', { worktree: true, tasks: ['Alpha', 'Beta'] });
  const [runs, go] = ['runs', 'go'].map((name) => join(world.root, name));
  const verify = `echo run >> ${runs}; until test -e ${go}; do sleep 0.1; done`;
  const request = { action: 'land', ids: [batch_id], branch: 'night', verify };

  const progress = [];
  const options = { onprogress: ({ message }) => progress.push(message) };
  let reply = await mcp.call('control_task', request, options);
  while (!world.exists(runs) || !progress.join().includes('checking')) reply = await mcp.follow(reply, options);
  expect(reply).toMatchObject({ progress: expect.stringMatching(/^1 of 2/), next: control(request) });
  expect(await mcp.call('control_task', request)).toMatchObject({ next: control(request) });

  world.write(go, '');
  while (reply.next) reply = await mcp.follow(reply);
  expect(reply).toMatchObject({
    branch: 'night',
    counts: { landed: 1, conflict: 1 },
    results: [{ commits: [expect.any(String)] }, { next: control({ action: 'land', branch: 'night', resolve: true }) }],
  });
  expect([world.read(runs), world.git(['show', 'night:a'])]).toEqual(['run\n', '1\n']);
});
