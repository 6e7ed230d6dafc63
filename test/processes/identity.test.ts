import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished } from 'vitest';
import { identify, isAlive, ownIdentity, signalProcess } from '../../src/processes/identity.ts';
import { processTable, psTable } from '../../src/processes/process-table.ts';
import { burn, test } from './support.ts';

function start(program, args, options = {}) {
  const child = spawn(program, args, { detached: true, ...options });
  onTestFinished(() => child.kill('SIGKILL'));
  return child;
}

test('a signal reaches only the very process that was identified', async () => {
  const child = start('/bin/sleep', ['120']);
  const identity = identify(child.pid);

  expect(signalProcess({ ...identity, startTime: '1' }, 'SIGKILL')).toBe(false);
  expect(signalProcess({ ...identity, bootId: 'an earlier boot' }, 'SIGKILL')).toBe(false);
  expect(signalProcess(identity, 'SIGTERM')).toBe(true);

  expect(await once(child, 'exit')).toEqual([null, 'SIGTERM']);
  expect(isAlive(identity)).toBe(false);
  expect(signalProcess(identity, 'SIGTERM')).toBe(false);
  expect(isAlive(ownIdentity())).toBe(true);
});

test.for([0, -1, Number.NaN])('%s is no process, though kill() would take it for many', (pid) => {
  expect(identify(pid)).toBeUndefined();
});

describe.for([
  ['the native table', processTable],
  ['ps', psTable],
])('%s', ([, table]) => {
  test('tells parent, session, start and variables, whatever the program is called', async ({ world }) => {
    symlinkSync(process.execPath, join(world.bin, 'a) Z (b'));
    const before = Date.now();
    const child = start(join(world.bin, 'a) Z (b'), ['-e', 'process.stdin.resume()'], { env: { A: 'x', BA: 'y' } });

    const entry = table.read(child.pid);
    expect(entry).toMatchObject({ pid: child.pid, parent: process.pid, session: child.pid, zombie: false });
    expect(entry.startedAt).toBeGreaterThan(before - 2000);
    expect(entry.startedAt).toBeLessThan(Date.now() + 2000);
    expect(table.list().find(({ pid }) => pid === child.pid).startTime).toBe(entry.startTime);
    expect(table.variableReader('A')(child.pid)).toBe('x');

    child.kill();
    await once(child, 'exit');
    expect(table.read(child.pid)).toBeUndefined();
  });

  test('knows a zombie', async ({ world }) => {
    const child = start('sh', ['-c', 'sleep 120 & echo $!; exec sleep 120'], { env: world.env });
    const pid = Number(await once(child.stdout, 'data'));
    await expect
      .poll(() => start('ps', ['-o', 'comm=', '-p', child.pid], { env: world.env }).stdout.toArray().then(String))
      .toMatch(/sleep/);
    signalProcess(identify(pid), 'SIGKILL');

    await expect.poll(() => table.read(pid).zombie).toBe(true);
    expect(identify(pid)).toBeUndefined();
  });
});

test('ps tells CPU time', async ({ world }) => {
  // On Linux, it tells whole seconds.
  const child = start('sh', ['-c', `exec ${burn(1100, 'console.log(); process.stdin.resume()')}`], { env: world.env });
  await once(child.stdout, 'data');
  expect(psTable.read(child.pid).cpuMs).toBeGreaterThanOrEqual(1000);
  expect(psTable.read(child.pid).cpuMs).toBeLessThan(2000);
});
