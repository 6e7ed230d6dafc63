import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.ts';

export default defineConfig({
  test: {
    ...shared.test,
    include: ['test/{web,http}/**/*.test.ts'],
    exclude: [],
    globalSetup: 'test/web/install.ts',
    maxWorkers: 2,
    testTimeout: 300_000,
  },
});
