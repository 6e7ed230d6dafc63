import { expect } from 'vitest';
import { heldTasks } from '../../src/core/scheduling.ts';
import { test } from '../support/test.ts';

test("a lead's ceiling stands still while its child waits for a quota, and then runs on", async ({ world, model }) => {
  let requests = 0;
  const outOfQuota = { status: 429, headers: { 'retry-after': '8' }, error: 'insufficient_quota' };
  const server = await model({
    Lead: [{ tool: 'delegate_task', args: { goal: 'Help' } }, { hang: 'headers' }],
    Help: () => (requests++ === 0 ? outOfQuota : 'Helped.'),
  });
  const { json } = await world.errand(['run', 'Lead', '--ceiling', '6s', '--json']);
  expect(json.results).toMatchObject([{ exit_reason: 'ceiling_active', descendants: { counts: { completed: 1 } } }]);
  expect(server.requests.at(-1).results[0]).toContain('Helped.');
});

/** An id is a path, so `a/b` is a child of `a`. */
const ticket = (id, quota) => ({ id, parentId: id.includes('/') ? id.slice(0, id.lastIndexOf('/')) : null, quota });

test.for([
  ['a chain of waiters is held', { running: ['a', 'a/b'], paused: ['a/b/c'], held: ['a/b', 'a'] }],
  ['a child at work keeps its parent going', { running: ['a', 'a/b', 'a/c'], paused: ['a/b/d'], held: ['a/b'] }],
  ['a task that does not wait is at work', { running: ['a', 'a/b'], paused: ['a/b/c'], working: 'a/b', held: [] }],
  ["another tree's pause holds nothing", { running: ['a'], paused: ['b'], queued: ['a/c'], held: [] }],
  [
    'an approval holds a task and its waiters',
    { running: ['a', 'a/b'], paused: [], asking: ['a/b'], held: ['a/b', 'a'] },
  ],
  [
    'but not a parent with a child at work',
    { running: ['a', 'a/b', 'a/c'], paused: [], asking: ['a/b'], held: ['a/b'] },
  ],
])('%s', ([, { running, paused, queued = [], asking = [], working, held }]) => {
  const found = heldTasks({
    awaitingApproval: new Set(asking),
    running: running.map((id) => ticket(id)),
    queued: [...paused.map((id) => ticket(id, 'used up')), ...queued.map((id) => ticket(id, 'plenty'))],
    exhaustedQuotas: new Set(['used up']),
    isWaiting: (id) => id !== working,
  });
  expect([...found]).toEqual(held);
});
