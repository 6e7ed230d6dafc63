import { beforeAll, describe, expect, test } from 'vitest';
import { ROOT } from '../support/world.ts';
import { RELEASED_COMMITS, releaseFolder } from './releases.ts';
import { additions, losses, PARTS, readRecord, type Surfaces } from './surface/compare.ts';
import { readSurfaces } from './surface/read.ts';

// Reading a surface starts errand some 200 times.
const READING_MS = 600_000;

describe('the current build', () => {
  let current: Surfaces;
  beforeAll(async () => {
    current = await readSurfaces(ROOT);
  }, READING_MS);

  test.for(PARTS)('keeps everything in record/%s.yaml', (part) => {
    expect(readRecord(part)).not.toEqual({});
    expect(losses(readRecord(part), current[part])).toEqual([]);
  });

  test('has no additions that are not recorded yet (run `npm run surface` to record them)', () => {
    expect(PARTS.flatMap((part) => additions(readRecord(part), current[part]))).toEqual([]);
  });
});

// This is what fails when a line is deleted from the record by hand.
test.for(RELEASED_COMMITS)('the record has everything of release %s', { timeout: READING_MS }, async (commit) => {
  const released = await readSurfaces(releaseFolder(commit));
  expect(PARTS.flatMap((part) => losses(released[part], readRecord(part)))).toEqual([]);
});
