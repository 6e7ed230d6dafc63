import { defineConfig } from 'vitest/config';
import { REPEAT } from '../support/repeats.ts';

export default defineConfig({
  test: {
    include: ['test/gaming/*.test.ts'],
    tags: [REPEAT],
    globalSetup: 'test/sandbox/require-sandbox.ts',
    reporters: 'verbose',
    maxWorkers: 2,
    testTimeout: 300_000,
    hookTimeout: 90_000,
  },
});
