import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.ts';

export default defineConfig({
  test: {
    ...shared.test,
    include: ['test/{recovery,fuzz,released,landing}/*.test.ts'],
    exclude: [],
    globalSetup: 'test/released/releases.ts',
  },
});
