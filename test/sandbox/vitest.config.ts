import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.ts';

export default defineConfig({
  test: {
    ...shared.test,
    include: ['test/sandbox/**/*.test.ts'],
    exclude: [],
    // Tasks may write in the usual temporary folder of macOS, so the tests' folders must lie elsewhere.
    env: process.platform === 'darwin' ? { TMPDIR: '/private/var/tmp' } : {},
    globalSetup: 'test/sandbox/require-sandbox.ts',
  },
});
