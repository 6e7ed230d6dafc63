import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { createErrand } from '../../src/index.ts';
import { query } from '../support/inspect.ts';
import { batch, write } from '../support/steps.ts';
import { test } from '../support/test.ts';

const short = (id) => id.slice(0, 8);
const delegate = (args) => ({ tool: 'delegate_task', args });
const digestsOf = (diffs) =>
  Object.fromEntries(diffs.flatMap(({ task_id, digest }) => (digest ? [[task_id, digest]] : [])));
const idsByGoal = (world) =>
  Object.fromEntries(query(world, 'SELECT goal, id FROM tasks ORDER BY seq DESC').map(({ goal, id }) => [goal, id]));

function handlingsByGoal(world) {
  const rows = query(world, 'SELECT goal, handling FROM handlings JOIN tasks ON seq = task_seq');
  return Object.fromEntries(rows.map(({ goal, handling }) => [goal, JSON.parse(handling)]));
}

/** The library, which reaches the broker without starting a process for each call. */
function libraryIn(world) {
  const errand = createErrand({ env: world.env, cwd: world.cwd });
  onTestFinished(() => errand.close());
  return errand;
}

test('a diff counts lines and names inherited work, and only what was reviewed is merged or discarded', async ({
  world,
  model,
}) => {
  world.repository({ edited: '1\n2\n', old: 'a\nb\nc\n', gone: 'x\n' });
  await model({
    First: [write('first', '1\n'), 'Done'],
    Second: [write('edited', '1\ntwo\n3\n'), 'Done'],
    Third: [write('third', '1\n'), 'Done'],
    Fourth: [write('fourth', '1\n'), 'Done'],
  });
  const tasks = [
    { goal: 'First', name: 'first' },
    { goal: 'Second', after: ['first'] },
    { goal: 'Third', name: 'third' },
    { goal: 'Fourth', after: ['third'] },
  ];
  const { batch_id, results } = (await batch(world, { worktree: true, tasks })).json;
  const [first, second, third, fourth] = results.map(({ task_id }) => task_id);
  const inSecond = (path) => join(results[1].worktree.path, path);
  world.git(['mv', 'old', ':new\tname'], inSecond(''));
  world.git(['rm', '-q', 'gone'], inSecond(''));
  world.write(inSecond('image'), '\0');
  const errand = libraryIn(world);

  const [counted] = await errand.diff(second, { stat: true });
  expect(counted.diff).toBeUndefined();
  expect(counted.stat).toEqual([
    { path: ':new\tname', from: 'old', change: 'renamed', added: 0, deleted: 0 },
    { path: 'edited', change: 'changed', added: 2, deleted: 1 },
    { path: 'gone', change: 'deleted', added: 0, deleted: 1 },
    { path: 'image', change: 'added', added: null, deleted: null },
  ]);
  expect(counted.inherited).toEqual([
    { task_id: first, stat: [{ path: 'first', change: 'added', added: 1, deleted: 0 }] },
  ]);
  const { stdout: table } = await world.errand(['diff', second, '--stat']);
  expect(table).toMatch(/changed: 4 files, \+2 -2\n.*renamed.*old -> :new.*\n.*changed +\+2 +-1 {2}edited\n/);
  expect(table).toContain(`brings the work of ${short(first)}: 1 file, +1 -0`);
  const { stdout, stderr } = await world.errand(['diff', fourth]);
  expect(stderr).toContain(`brings the work of ${short(third)}: third`);
  expect(world.git(['apply', '--numstat', world.write(join(world.root, 'patch'), stdout)])).toBe('1\t0\tfourth\n');

  const reviewed = await errand.diff(batch_id);
  expect(reviewed[1].inherited[0].diff).toBe(reviewed[0].diff);
  const digests = digestsOf(reviewed);
  const stale = [{ state: 'skipped', stale: true }];
  world.write(inSecond('late'), 'unseen');
  expect(await errand.merge(second, { digests })).toMatchObject(stale);
  expect(await errand.discard(second, { digests })).toMatchObject(stale);
  expect(await errand.merge(first, { digests: {} })).toMatchObject(stale);
  await expect(errand.merge(first, { digests: null })).rejects.toMatchObject({ code: 'invalid_input' });
  expect([world.git(['status', '--short']), handlingsByGoal(world)]).toEqual(['', {}]);

  // Without what it inherited, the fourth is no longer what was shown, but deleting it loses nothing unseen.
  await errand.discard(third, { digests });
  expect(await errand.merge(fourth, { digests })).toMatchObject(stale);
  expect(await errand.discard(fourth, { digests })).toMatchObject([{ state: 'discarded' }]);

  const again = { digests: digestsOf(await errand.diff(batch_id)) };
  world.write('edited', 'mine\n');
  const [, conflict, ...gone] = await errand.merge(batch_id, again);
  expect(gone.map(({ state, stale }) => [state, stale])).toEqual(Array(2).fill(['skipped', undefined]));
  expect(handlingsByGoal(world)).toMatchObject({
    First: { state: 'merged' },
    Second: {
      state: 'left_out',
      message: 'Its merge conflicts in edited.',
      output: conflict.hunks,
      next: conflict.next,
    },
    Third: { state: 'discarded' },
    Fourth: { state: 'discarded' },
  });
  world.git(['checkout', 'edited']);
  expect(await errand.merge(second, again)).toMatchObject([{ state: 'merged' }]);
  expect(world.read('late')).toBe('unseen');
});

test('a lead without a worktree is diffed and merged through its subagents, at any depth', async ({ world, model }) => {
  world.repository();
  const tasks = [{ goal: 'Beta', after: ['alpha'] }, { goal: 'Alpha', name: 'alpha' }, { goal: 'Stuck' }];
  await model({
    Lead: [delegate({ worktree: true, tasks }), 'Done'],
    Alpha: [write('a', '1'), 'Done'],
    Beta: [write('b', '1'), delegate({ worktree: true, goal: 'Deep' }), 'Done'],
    Deep: [write('b', '2'), 'Done'],
    Stuck: [write('c', '1'), 'QUESTION: Which?'],
  });
  const { batch_id } = (await world.errand(['run', 'Lead', '--max-depth', '3', '--json'])).json;
  const { Lead, Alpha, Beta, Deep, Stuck } = idsByGoal(world);
  const errand = libraryIn(world);

  const diffs = await errand.diff(Lead);
  expect(diffs.map(({ task_id, lead_id }) => [task_id, lead_id])).toEqual([
    [Alpha, Lead],
    [Beta, Lead],
    [Deep, Beta],
    [Stuck, Lead],
  ]);
  const kept = await errand.discard(batch_id);
  expect(kept.map(({ state }) => state)).toEqual(Array(4).fill('skipped'));
  expect(kept[0].next).toBe(`errand discard ${short(Alpha)}`);

  expect(await errand.merge(batch_id, { digests: digestsOf(diffs) })).toMatchObject([
    { state: 'merged', files: ['a'] },
    { state: 'merged', files: ['b'] },
    { state: 'merged', files: ['b'] },
    { state: 'skipped', message: expect.stringContaining(`merge ${short(Stuck)} by itself`) },
  ]);
  expect([world.read('b'), world.exists('c')]).toEqual(['2', false]);
  const { stdout } = await world.errand(['discard', Lead, '--subagents']);
  expect(stdout).toContain(`${short(Stuck)} (subagent of ${short(Lead)}) discarded: c`);
  await world.errand(['gc']);
  expect(readdirSync(join(world.home, 'errand-worktrees'))).toEqual([]);
});

test("subagents' work follows their lead's to the checkout, and waits while the lead's conflicts", async ({
  world,
  model,
}) => {
  world.repository({ '.gitignore': 'secret\n' });
  const tasks = [
    { goal: 'Alpha', name: 'alpha' },
    { goal: 'Beta', after: ['alpha'] },
  ];
  await model({
    // The ignored file keeps the lead's worktree after its merge.
    Lead: [write('lead', '1'), write('secret', '1'), delegate({ worktree: true, tasks }), 'Done'],
    Alpha: [write('lead', '2'), 'Done'],
    Beta: [write('b', '1'), 'Done'],
  });
  const [lead] = (await world.errand(['run', 'Lead', '--worktree', '--json'])).json.results;
  const errand = libraryIn(world);

  world.write('lead', 'mine');
  const waiting = { state: 'skipped', message: expect.stringContaining('stays with the work of its lead') };
  expect(await errand.merge(lead.task_id)).toMatchObject([{ state: 'conflict' }, waiting, waiting]);
  expect(world.read(join(lead.worktree.path, 'lead'))).toBe('1');

  world.git(['clean', '-fq']);
  world.write('b', 'mine');
  const results = await errand.merge(lead.task_id);
  expect(results).toMatchObject([{ state: 'merged' }, { state: 'merged', branch: 'main' }, { state: 'conflict' }]);
  expect([world.read('lead'), world.exists(lead.worktree.path)]).toEqual(['2', true]);

  // The conflict can go back to the subagent, although the worktree that it was started in is gone.
  await errand.discard(lead.task_id);
  const [resumed] = (await world.errand(['resume', results[2].task_id, 'Resolve it', '--json'])).json.results;
  expect(resumed).toMatchObject({ status: 'completed' });
  world.git(['clean', '-fq', 'b']);
  expect(await errand.merge(lead.task_id)).toMatchObject([{}, {}, { task_id: resumed.task_id, state: 'merged' }]);
});

test('inherited work counts as merged, unless it has grown since', async ({ world, model }) => {
  world.repository();
  await model({ Alpha: [write('a', '1'), 'Done'], Beta: [write('b', '1'), 'Done'], Last: [write('c', '1'), 'Done'] });
  const tasks = [
    { goal: 'Alpha', name: 'a' },
    { goal: 'Beta', name: 'b' },
    { goal: 'Last', after: ['a', 'b'] },
  ];
  const [, beta, last] = (await batch(world, { worktree: true, tasks })).json.results;
  world.write(join(beta.worktree.path, 'more'), '1');
  const errand = libraryIn(world);
  const trial = await errand.tools().delegate_task.execute({ action: 'land', ids: [last.task_id], dry_run: true });
  expect(JSON.parse(trial).results.at(-1)).toMatchObject({ task_id: last.task_id, state: 'landed', files: ['c'] });
  await errand.merge(last.task_id);
  expect(handlingsByGoal(world)).toEqual({ Alpha: { state: 'merged' }, Last: { state: 'merged' } });
});

test('a merge keeps an ignored file that an earlier task of the piece wrote', async ({ world, model }) => {
  world.repository({ '.gitignore': 'dist\n' });
  await model([write('dist/by-hand.js', 'kept\n'), 'Done.', write('b.txt', 'b\n'), 'Done again.']);
  const [first] = (await world.errand(['delegate', 'Write', '--worktree', '--json'])).json.results;
  await world.errand(['resume', first.task_id, 'More']);
  const [merged] = (await world.errand(['merge', first.task_id, '--json'])).json.results;
  expect(merged).toMatchObject({
    state: 'merged',
    files: ['b.txt'],
    message: expect.stringContaining('dist/by-hand.js'),
  });
  expect(world.read(`${first.worktree.path}/dist/by-hand.js`)).toBe('kept\n');
});
