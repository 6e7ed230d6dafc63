import { readdirSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { connect } from '../../src/store/sqlite.ts';
import { gate } from '../support/gate.ts';
import { fillHistory } from '../support/history.ts';
import { query, statuses, storeFile } from '../support/inspect.ts';
import { addProjects } from '../support/projects.ts';
import { test } from '../support/test.ts';
import { allQuiet, detach, outcomes } from './support.ts';

const DAY_MS = 86_400_000;
const gc = async (world, ...flags) => (await world.errand(['gc', '--json', ...flags])).json;
const span = (world) =>
  query(world, 'SELECT min(ended_at) AS first, max(ended_at) AS last, count(*) AS count FROM tasks')[0];

function update(world, sql) {
  const database = connect(storeFile(world), {});
  database.exec(sql);
  database.close();
}

test('gc removes the oldest records by age, then by size, and gives the space back', async ({ world }) => {
  await fillHistory(world.errandHome, 4000, { days: 40 });
  // Stopped work waits for nobody, so all of this history may go by size.
  update(world, `UPDATE tasks SET status = 'interrupted', exit_reason = 'stopped' WHERE status != 'completed'`);
  const { last } = span(world);

  const { tasks_removed } = await gc(world);
  expect(tasks_removed / 100).toBeCloseTo(10, 0);
  expect(span(world)).toMatchObject({ last, count: 4000 - tasks_removed });
  expect((Date.now() - span(world).first) / DAY_MS).toBeCloseTo(30, 0);

  expect((await gc(world, '--max-size', '2MB')).bytes).toBeLessThanOrEqual(2 << 20);
  expect(statSync(storeFile(world)).size / (1 << 20)).toBeCloseTo(2, 0);
  expect(span(world).last).toBe(last);
});

test('gc spares what waits for a person and says so, until it is followed up or an age is named', async ({
  world,
  model,
}) => {
  await model({ Ask: ['QUESTION: Which?', 'Done.'], Fail: '', Finish: 'Done.' });
  const delegate = async (...args) => (await world.errand(['delegate', '--json', ...args])).json.results[0];
  const goals = () => query(world, 'SELECT goal FROM tasks ORDER BY seq').map(({ goal }) => goal);
  const question = await delegate('Ask');
  await delegate('Fail');
  await delegate('Finish');

  expect(await gc(world, '--max-size', '1KB')).toMatchObject({ warning: expect.stringContaining('wait for you') });
  expect(goals()).toEqual(['Ask', 'Fail']);
  await world.errand(['resume', question.task_id, 'The first.']);
  await gc(world, '--max-size', '1KB');
  expect(goals()).toEqual(['Fail']);
  expect(await gc(world, '--max-age', '0')).toEqual({ tasks_removed: 1, bytes: expect.any(Number) });
});

test('a runner prunes on its own, by the retention setting, all but what is in the inbox', async ({ world, model }) => {
  await model('Done.');
  await fillHistory(world.errandHome, 100, { days: 20 });
  world.write(join(world.errandHome, 'config.yaml'), 'retention: { age: 10d }');
  const oldLog = world.write(join(world.errandHome, 'runners/0123.log'), '');
  utimesSync(oldLog, 0, 0);
  await world.errand(['delegate', 'Work']);
  await allQuiet(world);
  const oldBatches = query(
    world,
    `SELECT max(exit_reason NOT IN ('completed', 'stopped')) AS waits FROM tasks WHERE parent_id IS NULL
     GROUP BY batch_id HAVING max(ended_at) < ${Date.now() - 10.5 * DAY_MS}`,
  );
  expect(new Set(oldBatches.map(({ waits }) => waits))).toEqual(new Set([1]));
  expect(query(world, `SELECT 1 FROM tasks WHERE ended_at > ${Date.now() - 10 * DAY_MS}`).length / 10).toBeCloseTo(
    5,
    0,
  );
  expect(readdirSync(join(world.errandHome, 'runners'))).toEqual([
    `${query(world, 'SELECT id FROM runners')[0].id}.log`,
  ]);
});

test("gc spares what is live or unfetched, and a named agent's conversation until it is started over", async ({
  world,
  model,
}) => {
  const answer = gate('Late.');
  await model({ Live: [answer], Unfetched: 'Kept.', Count: ({ turn }) => `Turn ${turn}` });
  await addProjects(world, { Shop: {} });
  const ask = async (...flags) => (await world.errand(['ask', 'Shop/Main', 'Count', '--json', ...flags])).json.results;
  await ask();
  const live = await detach(world, { goal: 'Live' });
  const unfetched = await detach(world, { goal: 'Unfetched' });
  await expect.poll(() => statuses(world)).toEqual(['completed', 'running', 'completed']);

  expect(await gc(world, '--max-age', '0', '--max-size', '1KB')).toMatchObject({ tasks_removed: 1 });
  expect(await ask()).toMatchObject([{ summary: 'Turn 1' }]);
  answer.open();
  expect(await outcomes(world, live.batch)).toMatchObject([{ summary: 'Late.' }]);
  expect(await outcomes(world, unfetched.batch)).toMatchObject([{ summary: 'Kept.' }]);

  await gc(world, '--max-age', '0');
  await ask('--new');
  await gc(world, '--max-age', '0');
  const tables = query(world, "SELECT name FROM pragma_table_list WHERE type != 'shadow' AND name NOT LIKE 'sqlite%'");
  const filled = tables.map(({ name }) => name).filter((name) => query(world, `SELECT 1 FROM ${name}`).length > 0);
  expect(filled.sort()).toEqual(['journal', 'meta', 'named_conversations', 'runners', 'sessions']);
  expect(query(world, 'SELECT DISTINCT conversation_id FROM journal')).toHaveLength(1);
});

test("a worktree's task and records stay until it is merged, and then go together", async ({ world, model }) => {
  world.repository();
  await model([{ tool: 'write_file', args: { path: 'new.txt', content: 'new' } }, 'Done.']);
  const records = () => readdirSync(join(world.errandHome, 'worktree-records'));
  const { batch_id } = (await world.errand(['delegate', 'Work', '--worktree', '--json'])).json;

  expect(await gc(world, '--max-age', '0')).toMatchObject({ tasks_removed: 0 });
  expect(await world.errand(['merge', batch_id])).toMatchObject({ code: 0 });
  await gc(world);
  expect(records()).not.toEqual([]);
  expect(await gc(world, '--max-age', '0')).toMatchObject({ tasks_removed: 1 });
  expect(records()).toEqual([]);
});
