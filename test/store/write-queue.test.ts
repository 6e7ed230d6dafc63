import { expect } from 'vitest';
import { SCHEMA_VERSION } from '../../src/store/migrations.ts';
import { connect } from '../../src/store/sqlite.ts';
import { test } from '../support/test.ts';
import { storeOf } from './support.ts';

const add = ({ db }, entry) => db.run("INSERT INTO journal (conversation_id, entry) VALUES ('c', ?)", entry);
const entries = ({ db }) => db.all('SELECT entry FROM journal ORDER BY seq').map(({ entry }) => entry.slice(0, 10));
const unavailable = (words) => ({ code: 'store_unavailable', message: expect.stringContaining(words) });

test('a write that throws leaves nothing, and takes none of its neighbours with it', async ({ world }) => {
  const store = await storeOf(world);
  const failing = () => {
    add(store, 'second');
    throw new Error('no');
  };
  const writes = [() => add(store, 'first'), failing, () => add(store, 'third')].map((change) => store.write(change));
  expect((await Promise.allSettled(writes)).map(({ status }) => status)).toEqual([
    'fulfilled',
    'rejected',
    'fulfilled',
  ]);
  expect(entries(store)).toEqual(['first', 'third']);
});

test('when space runs out, new work is refused, and accepted work is held in order until there is room', async ({
  world,
}) => {
  const store = await storeOf(world);
  store.db.connection.exec('PRAGMA max_page_count = 1');
  const held = ['x'.repeat(100_000), 'next'].map((entry) =>
    store.write(() => add(store, entry), { retryForever: true }),
  );
  await expect(store.write(() => add(store, 'refused'))).rejects.toMatchObject(unavailable('the disk is full'));
  expect([entries(store), store.stall()]).toEqual([[], expect.anything()]);

  store.db.connection.exec('PRAGMA max_page_count = 10000');
  await Promise.all(held);
  expect([entries(store), store.stall()]).toEqual([['xxxxxxxxxx', 'next'], undefined]);
  expect(store.stalledMs()).toBeGreaterThan(0);
});

test("another's lock holds up writes but not reads, and closing waits for them", async ({ world }) => {
  const store = await storeOf(world);
  const other = connect(store.db.file);
  other.exec('BEGIN IMMEDIATE');
  const held = store.write(() => add(store, 'held'));
  const brief = store.write(() => add(store, 'brief'), { giveUpEarly: true });
  const closed = store.close();
  await expect(brief).rejects.toMatchObject(unavailable('is locked'));
  expect(entries(store)).toEqual([]);

  other.close();
  await Promise.all([held, closed]);
  expect(entries(await storeOf(world))).toEqual(['held']);
});

test('a store that is migrated under a writer takes its writes only while it is compatible', async ({ world }) => {
  const [store, newer] = [await storeOf(world), await storeOf(world)];
  newer.db.connection.exec(`ALTER TABLE journal ADD COLUMN colour TEXT; PRAGMA user_version = ${SCHEMA_VERSION + 1}`);
  await store.write(() => add(store, 'accepted'));
  newer.db.connection.exec(`UPDATE meta SET value = ${SCHEMA_VERSION + 1} WHERE key = 'oldest_writer'`);
  await expect(store.write(() => add(store, 'refused'))).rejects.toMatchObject({ code: 'store_too_new' });
  expect(entries(store)).toEqual(['accepted']);
});
