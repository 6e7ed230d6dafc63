import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/gaming/*.test.ts'],
    globalSetup: 'test/sandbox/require-sandbox.ts',
    reporters: 'verbose',
    maxWorkers: 2,
    testTimeout: 300_000,
    hookTimeout: 90_000,
  },
});
