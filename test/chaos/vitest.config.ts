import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.ts';

export default defineConfig({
  test: {
    ...shared.test,
    include: ['test/chaos/*.trial.ts'],
    exclude: [],
    reporters: 'verbose',
    testTimeout: 240_000,
  },
});
