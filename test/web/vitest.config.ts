import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.ts';

export default defineConfig({
  test: { ...shared.test, include: ['test/web/**/*.test.ts'], exclude: [], maxWorkers: 2, testTimeout: 180_000 },
});
