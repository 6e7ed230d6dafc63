import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.ts';

export default defineConfig({
  test: {
    ...shared.test,
    include: ['test/sandbox/**/*.test.ts'],
    exclude: [],
    globalSetup: 'test/sandbox/require-sandbox.ts',
  },
});
