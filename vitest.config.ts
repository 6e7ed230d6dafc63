import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

// These need programs that `npm test` does not install, or would take it past five minutes. Other scripts run them.
const SEPARATE_SUITES = [
  'drivers',
  'agents',
  'sandbox',
  'web',
  'http',
  'cluster',
  'model',
  'package',
  'projects',
  'gaming',
  'recovery',
  'released',
  'fuzz',
  'landing',
];
export const BROKER_END_TO_END = 'test/broker/*.e2e.test.ts';
const SLOW = /(e2e|behaviour)\.test\.ts$/;

/** A long file that starts last runs alone, while the other cores idle. */
class SlowFirst extends BaseSequencer {
  override async sort(files) {
    return files.toSorted((a, b) => Number(SLOW.test(b.moduleId)) - Number(SLOW.test(a.moduleId)));
  }
}

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['**/node_modules/**', BROKER_END_TO_END, ...SEPARATE_SUITES.map((suite) => `test/${suite}/**`)],
    // Tests mostly wait for other processes, so even two cores keep several files busy.
    maxWorkers: 3,
    sequence: { sequencer: SlowFirst },
    testTimeout: 90_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 45_000, interval: 50 } },
  },
});
