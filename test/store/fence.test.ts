import { expect } from 'vitest';
import { readEvents } from '../../src/store/events.ts';
import { findTask, recordOf } from '../../src/store/tasks.ts';
import { beginAttempt, endTask, requeueTask } from '../../src/store/transitions.ts';
import { test } from '../support/test.ts';
import { queueTask, storeOf } from './support.ts';

const begin = (store, id, type) => store.write(() => beginAttempt(store.db, id, type, 0));
const end = (store, task, reason) =>
  store.write(() => endTask(store.db, task, { reason, error: null }, { ...recordOf(store.db, task), text: reason }, 1));

function expectOneOutcome({ db }, id, reason) {
  const task = findTask(db, id);
  const events = readEvents(db, { taskSeqs: [task.seq], after: 0, limit: 100, tail: false });
  expect([task.exit_reason, recordOf(db, task).text]).toEqual([reason, reason]);
  expect(events.filter(({ type }) => type === 'ended')).toMatchObject([{ exit_reason: reason }]);
}

test('of two connections that start a task and then end it, only the first succeeds', async ({ world }) => {
  const [one, other] = [await storeOf(world), await storeOf(world)];
  const id = await queueTask(one);
  const [task, rival] = await Promise.all([begin(one, id, 'start'), begin(other, id, 'start')]);
  expect(rival).toBeUndefined();
  expect(await Promise.all([end(one, task, 'completed'), end(other, task, 'stopped')])).toEqual([true, false]);
  expect(await begin(other, id, 'recover')).toBeUndefined();
  expectOneOutcome(other, id, 'completed');
});

test('an attempt that has been taken over can neither end its task nor queue it again', async ({ world }) => {
  const [old, heir] = [await storeOf(world), await storeOf(world)];
  const id = await queueTask(old);
  const stale = await begin(old, id, 'start');
  const current = await begin(heir, id, 'recover');
  expect(await end(old, stale, 'completed')).toBe(false);
  expect(await old.write(() => requeueTask(old.db, stale, {}, recordOf(old.db, stale)))).toBeUndefined();
  expect(await end(heir, current, 'stopped')).toBe(true);
  expectOneOutcome(old, id, 'stopped');
});
