import { expect, test } from 'vitest';
import { admit, findWaitCycle } from '../../src/core/scheduling.ts';

const entry = (id, needs = {}) => ({ id, parentId: null, pool: id, poolSize: 3, locks: [], after: [], ...needs });

function admitted(queued, running = [], exhausted = []) {
  const isLive = (id) => [...queued, ...running].some((each) => each.id === id);
  return admit({ queued, running, exhaustedQuotas: new Set(exhausted), isLive })
    .map(({ id }) => id)
    .join('');
}

test('a pool is filled in order, counting what already runs', () => {
  const [a, ...rest] = [...'abcde'].map((id) => entry(id, { pool: 'caller' }));
  expect(admitted(rest, [a])).toBe('bc');
});

test('an ask that cannot start does not hold up a later one to the same agent', () => {
  const blocked = entry('a', { locks: ['X'], pool: 'full', poolSize: 1 });
  const later = [...'bc'].map((id) => entry(id, { locks: ['X'] }));
  expect(admitted([blocked, ...later], [entry('r', { pool: 'full' })])).toBe('b');
});

test('on a full machine, each parent may still start one child, and builtin tasks need no process', () => {
  const process = (id, parentId = null) => entry(id, { maxProcesses: 2, parentId });
  const queued = [process('a'), process('b', 'P'), process('c', 'P'), process('d', 'Q'), entry('e')];
  expect(admitted(queued, [process('P'), process('Q')])).toBe('bde');
});

test('a task waits for those that it comes after, and for its quota', () => {
  const queued = [
    entry('a'),
    entry('b', { after: ['a'] }),
    entry('c', { after: ['ended'] }),
    entry('d', { quota: 'q' }),
  ];
  expect(admitted(queued, [], ['q'])).toBe('ac');
});

test('a cycle is found through a queued ask, and a mere queue is none', () => {
  const live = [
    { id: 'A', parentId: null, running: true, locks: ['a'] },
    { id: 'B', parentId: null, running: true, locks: ['b'] },
    { id: 'A asks b', parentId: 'A', running: false, locks: ['b'] },
    { id: 'C', parentId: null, running: true, locks: ['c'] },
  ];
  expect(findWaitCycle(live, 'B', ['a']).map(({ id }) => id)).toEqual(['A', 'A asks b', 'B']);
  expect(findWaitCycle(live, 'C', ['a'])).toBeUndefined();
});
