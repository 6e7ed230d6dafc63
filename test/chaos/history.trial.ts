import { pathToFileURL } from 'node:url';
import { expect } from 'vitest';
import { fillHistory } from '../support/history.ts';
import { query } from '../support/inspect.ts';
import { test } from '../support/test.ts';

const REPORT_READS = `import { readFileSync, writeSync } from 'node:fs';
  process.on('exit', () => writeSync(2, readFileSync('/proc/self/io')));`;

// Bytes, which unlike times are the same on a busy machine. Any scan of the tasks would read megabytes.
test('ps and show read hardly more with 100,000 past tasks than with 1,000', async ({ world }) => {
  const env = { NODE_OPTIONS: `--import ${pathToFileURL(world.write('report.mjs', REPORT_READS))}` };
  async function kilobytesRead(args) {
    const { code, stderr } = await world.errand([...args, '--json'], { env });
    expect(code).toBe(0);
    return Number(/rchar: (\d+)/.exec(stderr)[1]) / 1024;
  }
  async function readsAfterAdding(count) {
    await fillHistory(world.errandHome, count);
    const [{ id }] = query(world, "SELECT id FROM tasks WHERE status = 'completed' LIMIT 1");
    return Promise.all([['ps'], ['ps', '--all'], ['show', id.slice(0, 8)]].map(kilobytesRead));
  }

  const [few, many] = [await readsAfterAdding(1000), await readsAfterAdding(99_000)];
  const more = many.map((kilobytes, at) => Math.round(kilobytes - few[at]));
  console.log(`ps, ps --all and show read ${more.join(', ')} KB more.`);
  expect(Math.max(...more)).toBeLessThan(2048);
});
