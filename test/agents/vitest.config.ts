import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.ts';

export default defineConfig({
  test: {
    include: ['test/agents/**/*.test.ts'],
    // One of these programs can take a gigabyte of memory, and ten seconds of a core to start.
    maxWorkers: 2,
    maxConcurrency: 3,
    sequence: shared.test.sequence,
    testTimeout: 300_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 150_000, interval: 100 } },
  },
});
