import { expect, test } from 'vitest';
import { parseDuration } from '../../src/core/duration.ts';

test.each([
  ['500ms', 500],
  ['90s', 90_000],
  ['10m', 600_000],
  ['4h', 14_400_000],
  ['30d', 2_592_000_000],
  ['1.5', 1500],
  [90, 90_000],
  ['0', 0],
  [' 1H 30M ', 5_400_000],
  ['10 minutes', 600_000],
])('%j is %i ms', (value, ms) => {
  expect(parseDuration(value, '--wait')).toBe(ms);
});

test.each(['', 'soon', '-5', -5, '1,5s', '10 months', '1h 30', '1:30', Number.NaN, Number.POSITIVE_INFINITY])(
  '%j is refused by name',
  (value) => {
    expect(() => parseDuration(value, '--wait')).toThrow(/^--wait must be a duration such as/);
  },
);
