import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../support/installed.ts';
import { ROOT } from '../support/world.ts';

test("every use of Temporal's packages fits their real types", async () => {
  const tsc = [join(ROOT, 'node_modules/@typescript/native/bin/tsc'), '--project', import.meta.dirname];
  const { stdout, code = 0 } = await run(process.execPath, tsc).catch((error) => error);
  expect({ stdout, code }).toEqual({ stdout: '', code: 0 });
});
