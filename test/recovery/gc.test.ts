import { readdirSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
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

test('gc removes the oldest records by age, then by size, and gives the space back', async ({ world }) => {
  await fillHistory(world.errandHome, 4000, { days: 40 });
  const { last } = span(world);

  const { tasks_removed } = await gc(world);
  expect(tasks_removed / 100).toBeCloseTo(10, 0);
  expect(span(world)).toMatchObject({ last, count: 4000 - tasks_removed });
  expect((Date.now() - span(world).first) / DAY_MS).toBeCloseTo(30, 0);

  expect((await gc(world, '--max-size', '2MB')).bytes).toBeLessThanOrEqual(2 << 20);
  expect(statSync(storeFile(world)).size / (1 << 20)).toBeCloseTo(2, 0);
  expect(span(world).last).toBe(last);
});

test('a runner prunes on its own, by the retention setting', async ({ world, model }) => {
  await model('Done.');
  await fillHistory(world.errandHome, 100, { days: 20 });
  world.write(join(world.errandHome, 'config.yaml'), 'retention: { age: 10d }');
  const oldLog = world.write(join(world.errandHome, 'runners/0123.log'), '');
  utimesSync(oldLog, 0, 0);
  await world.errand(['delegate', 'Work']);
  await allQuiet(world);
  expect(span(world).count / 10).toBeCloseTo(5, 0);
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
  const tables = query(world, "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'");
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
