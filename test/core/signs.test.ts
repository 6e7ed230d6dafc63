import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withSign } from '../../src/core/signs.ts';

const stretchesOf = (times) => times.reduce((stretches, ms) => withSign(stretches, ms), undefined);

test('signs in quick succession are one stretch, and a silence starts another', () => {
  expect(stretchesOf([200, 1000, 2000, 1990, 9000])).toEqual([
    [0.2, 2],
    [9, 9],
  ]);
});

test('a long life keeps its one long silence and its latest pauses', () => {
  const steady = (from) => Array.from({ length: 500 }, (_, index) => from + index * 5000);
  const stretches = stretchesOf([...steady(0), ...steady(4_000_000)]);
  expect(stretches.map(([from]) => from)).toEqual(expect.arrayContaining([0, 4000, 6490, 6495]));
});

test('the stretches stay few and in order, and cover every sign', () => {
  const pauses = fc.array(fc.nat(600), { minLength: 1, maxLength: 200, size: 'max' });
  const holds = (tenths) => {
    let clock = 0;
    const times = tenths.map((pause) => {
      clock += pause * 100;
      return clock;
    });
    const stretches = stretchesOf(times);
    expect(stretches.length).toBeLessThanOrEqual(40);
    expect(stretches.flat()).toEqual(stretches.flat().toSorted((a, b) => a - b));
    expect(times.filter((ms) => !stretches.some(([from, to]) => from <= ms / 1000 && ms / 1000 <= to))).toEqual([]);
  };
  fc.assert(fc.property(pauses, holds), { seed: 1, numRuns: 50 });
});
