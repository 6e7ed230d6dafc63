import { bundle } from './lib/bundle.js';
import { exclusively } from './lib/lock.js';

try {
  await exclusively(bundle);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
