import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.ts';
import { REPEAT } from '../support/repeats.ts';

export default defineConfig({
  test: {
    include: ['test/agents/**/*.test.ts'],
    tags: [REPEAT],
    // One of these programs can take a gigabyte of memory, and ten seconds of a core to start.
    maxWorkers: 2,
    maxConcurrency: 3,
    sequence: shared.test.sequence,
    testTimeout: 300_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 150_000, interval: 100 } },
  },
});
