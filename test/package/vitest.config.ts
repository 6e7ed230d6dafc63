import { defineConfig } from 'vitest/config';

// These install from the registry, and one of them builds errand from nothing.
export default defineConfig({ test: { include: ['test/package/*.test.ts'], testTimeout: 900_000 } });
