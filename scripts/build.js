import { bundle } from './lib/bundle.js';
import { withBuildLock } from './lib/checkout.js';

try {
  await withBuildLock(bundle);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
