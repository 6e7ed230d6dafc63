import { expect, onTestFinished } from 'vitest';
import { openStore } from '../../src/store/store.ts';
import { searchHistory } from '../../src/store/task-lists.ts';
import { test } from '../support/test.ts';
import { taskWriter } from './support.ts';

const SECRET = 'hunter2hunter2hunter2';
const FILLER = 'and so on '.repeat(100);

test('the history is searched by words in any order, by parts of words and by symbols', async ({ world }) => {
  const store = await openStore(world.errandHome, { SHOP_API_KEY: SECRET });
  onTestFinished(() => store.close());
  const { add, addBatch, end } = await taskWriter(store, world.cwd);
  const named = (name, goal, more = {}) => ({ goal, spec: { name }, ...more });
  const [school, , , live] = await addBatch([
    named('school', `Rename l'école ${FILLER} finally zebra`),
    named('answer', 'Count 1000 cats', { record: { text: `Found Übergröße in C++ with ${SECRET}. 修复登录页面` } }),
    named('error', 'Reach 100% of src/cart_total.ts', { reason: 'no_answer', error: 'the "NEAR" server (overloaded)' }),
    named('live', `${FILLER} Ångström`, { reason: null }),
  ]);
  const nested = JSON.parse(`${'['.repeat(1500)}${']'.repeat(1500)}`);
  await add(named('deep', 'Give a value that SQLite cannot parse', { record: { output: nested } }));

  const expected = {
    ÉCOLE: ['school'],
    "L'ÉCOLE,": ['school'],
    'zebra rename': ['school'],
    'zebra cats': [],
    zeb: ['school'],
    'übergröße count': ['answer'],
    angstrom: ['live'],
    overloaded: ['error'],
    verload: ['error'],
    nswe: ['answer'],
    登录: ['answer'],
    'c++': ['answer'],
    '100%': ['error'],
    _: ['error'],
    'src/cart_total.ts': ['error'],
    '"NEAR"': ['error'],
    '"': ['error'],
    'zebra OR cats': [],
    'text:zebra': [],
    'NEAR(zebra': [],
    'ze*': [],
    'a"b \\ ^ \0': [],
    [SECRET]: [],
    [school.id.slice(0, 12)]: ['school'],
    [`${school.batch_id.slice(0, 12)} cats`]: ['answer'],
    parse: ['deep'],
  };
  const found = (search) => searchHistory(store.db, { search, limit: 10 }).map(({ name }) => name);
  const results = Object.fromEntries(Object.keys(expected).map((search) => [search, found(search)]));
  await end(live, { record: { text: 'At last.' } });
  expect(results).toEqual(expected);
  expect(found('last angstrom')).toEqual(['live']);
});
