import { defineConfig } from 'vitest/config';

// These need programs that `npm test` does not install. Each has its own script and config.
const SEPARATE_SUITES = ['agents', 'sandbox', 'web', 'cluster', 'model', 'package'];

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['**/node_modules/**', ...SEPARATE_SUITES.map((suite) => `test/${suite}/**`)],
    // Tests mostly wait for other processes, so even two cores keep several files busy.
    maxWorkers: 3,
    testTimeout: 90_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 45_000, interval: 50 } },
  },
});
