import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/projects/*.test.ts'],
    globalSetup: 'test/sandbox/require-sandbox.ts',
    reporters: 'verbose',
    maxWorkers: 2,
    maxConcurrency: 3,
    testTimeout: 300_000,
    hookTimeout: 90_000,
  },
});
