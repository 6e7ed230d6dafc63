import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect } from 'vitest';
import { SCHEMA_VERSION } from '../../src/store/migrations.ts';
import { searchHistory } from '../../src/store/task-lists.ts';
import { query, storeFile } from '../support/inspect.ts';
import { test } from '../support/test.ts';
import { fixtureOf, PLACEHOLDERS, replaceInStore, SCRIPT } from './fixture.ts';
import { storeOf } from './support.ts';

const VERSIONS = Array.from({ length: SCHEMA_VERSION }, (_, index) => index + 1);
const SCHEMA = 'SELECT name, sql FROM sqlite_schema ORDER BY name';
const REMEDY = 'a new version needs its fixture (test/store/make-fixture.ts), and a released migration never changes';

test.for(VERSIONS)('a store of version %i opens, and its work can be continued', async (version, { world, model }) => {
  expect(existsSync(fixtureOf(version)), REMEDY).toBe(true);
  const server = await model(SCRIPT);
  world.write(storeFile(world), gunzipSync(readFileSync(fixtureOf(version))));
  replaceInStore(storeFile(world), [
    [PLACEHOLDERS.root, world.root],
    [PLACEHOLDERS.url, server.url],
  ]);
  expect(query(world, 'PRAGMA user_version')).toEqual([{ user_version: version }]);
  const errand = async (...args) => (await world.errand([...args, '--json'])).json;

  await errand('project', 'add', '--name', 'Shop');
  const { tasks } = await errand('ps', '--all');
  const fresh = await storeOf({ errandHome: join(world.root, 'fresh') });
  expect(query(world, SCHEMA), REMEDY).toEqual(fresh.db.all(SCHEMA));

  const { db } = await storeOf(world);
  expect(searchHistory(db, { search: 'out.txt WROTE', limit: 10 })).toMatchObject([{ goal: 'Write' }]);
  expect((await errand('inbox')).items).toMatchObject([
    { kind: 'question', goal: 'Choose' },
    { kind: 'failed', goal: 'Hang' },
  ]);

  const idOf = (goal) => tasks.find((task) => task.goal === goal).task_id;
  const [shown, logs, ...continued] = await Promise.all([
    errand('show', idOf('Write')),
    world.errand(['logs', idOf('Lead')]),
    errand('resume', idOf('Choose'), 'v2'),
    errand('resume', idOf('Hang')),
    errand('ask', 'Shop/Main', 'Count'),
  ]);
  expect(tasks.map(({ goal, status }) => `${goal} ${status}`).sort()).toEqual([
    'Choose blocked',
    'Count completed',
    'Hang interrupted',
    'Help completed',
    'Lead completed',
    'Write completed',
  ]);
  expect(shown.results).toMatchObject([{ report: { did: ['wrote out.txt'] }, files_modified: ['out.txt'] }]);
  expect(logs.stdout).toContain('Led.');
  expect(continued.map(({ results, error }) => error ?? results[0].summary)).toEqual([
    // The model is also told how errand's system prompt has changed since.
    expect.stringMatching(/^Chose v2\b/),
    expect.stringContaining('effect is unknown'),
    'Turn 1',
  ]);
});
