import { spawn } from 'node:child_process';
import { on, once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { build } from 'tsdown';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { test } from '../support/test.ts';
import { ROOT } from '../support/world.ts';
import { storeOf } from './support.ts';

let outDir;
beforeAll(async () => {
  mkdirSync(join(ROOT, '.cache'), { recursive: true });
  outDir = mkdtempSync(join(ROOT, '.cache/program-'));
  await build({ entry: join(import.meta.dirname, 'program.ts'), outDir, config: false, dts: false, logLevel: 'error' });
});
afterAll(() => rmSync(outDir, { recursive: true }));

async function start(mode) {
  const child = spawn(process.execPath, [join(outDir, 'program.mjs'), mode], { env: {}, stdio: ['pipe', 'pipe', 2] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const lines = on(createInterface({ input: child.stdout }), 'line', { close: ['close'] });
  const next = async () => (await lines.next()).value?.[0];
  expect(await next()).toBe('ready');
  return { child, lines, next };
}

const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);
const ascending = (numbers) => numbers.map(Number).sort((a, b) => a - b);

test('writers that are killed at any instant lose no commit and leave none half made', async ({ world }) => {
  const acknowledged = [];
  async function liveAndDie(commits) {
    const { child, lines, next } = await start('count');
    child.stdin.write(`${world.errandHome}\n`);
    for (const _ of upTo(commits)) acknowledged.push(await next());
    const exited = once(child, 'exit');
    child.kill('SIGKILL');
    for await (const [line] of lines) acknowledged.push(line);
    expect(await exited).toEqual([null, 'SIGKILL']);
  }
  await Promise.all(
    upTo(5).map(async (writer) => {
      for (const life of upTo(4)) await liveAndDie(writer * life * 5);
    }),
  );

  const { db } = await storeOf(world);
  const { value: count } = db.get("SELECT value FROM meta WHERE key = 'count'");
  expect(db.all('SELECT conversation_id FROM journal ORDER BY seq').map((row) => Number(row.conversation_id))).toEqual(
    upTo(count),
  );
  // Had a commit been lost, its number would have been given out again, or be beyond the count.
  expect(new Set(acknowledged).size).toBe(acknowledged.length);
  expect(ascending(acknowledged).at(-1)).toBeLessThanOrEqual(count);
  expect(count - acknowledged.length).toBeLessThanOrEqual(20);
  expect(db.all('PRAGMA integrity_check')).toEqual([{ integrity_check: 'ok' }]);
});

test('processes that race to make a store all get the same one', async ({ world }) => {
  const racers = await Promise.all(upTo(5).map(() => start('create')));
  for (const round of upTo(15)) {
    for (const { child } of racers) child.stdin.write(`${join(world.root, `home-${round}`)}\n`);
    expect(ascending(await Promise.all(racers.map(({ next }) => next())))).toEqual(upTo(5));
  }
});
