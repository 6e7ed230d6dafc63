// `npm run surface` adds to the record whatever the current build has gained.
import { ROOT } from '../support/world.ts';
import { updateRecord } from './surface/compare.ts';
import { readSurfaces } from './surface/read.ts';

const surfaces = await readSurfaces(ROOT);
try {
  updateRecord(surfaces);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
