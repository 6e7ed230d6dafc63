import { defineConfig } from 'vitest/config';
import shared, { BROKER_END_TO_END } from '../../vitest.config.ts';

export default defineConfig({
  test: {
    ...shared.test,
    include: ['test/{recovery,fuzz,released,landing}/*.test.ts', BROKER_END_TO_END],
    exclude: [],
    globalSetup: 'test/released/releases.ts',
  },
});
