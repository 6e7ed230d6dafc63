import { existsSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { identify } from '../../src/processes/identity.ts';
import { findProgram } from '../../src/processes/programs.ts';
import { sandboxStatus } from '../../src/processes/sandbox/os-sandbox.ts';
import { scratchOf, socketOf } from '../../src/processes/scratch.ts';
import { finished, sleeper, test } from './support.ts';

test('a task that starts nothing touches nothing', async ({ task }) => {
  const { id, processes } = task();
  expect(await processes.toolCpuMs()).toBe(0);
  await processes.endAll();
  expect(existsSync(scratchOf(id))).toBe(false);
});

test('a process gets its task, and only the secrets that are allowed', async ({ task }) => {
  const { id, run } = task({
    settings: { env_allow: ['NPM_TOKEN'] },
    env: {
      GITHUB_TOKEN: 'a',
      DATABASE_URL: 'postgres://me:hunter2@db/app',
      NPM_TOKEN: 'b',
      VENDOR_API_KEY: 'c',
      'my.setting': 'd',
      ERRAND_TASK_ID: 'another',
    },
  });
  const { stdout } = await run('', {
    command: ['node', '-p', 'JSON.stringify(process.env)'],
    secrets: ['VENDOR_*'],
    env: { SERVER_TOKEN: 'e', ERRAND_SOCKET: '/elsewhere' },
  });

  const env = JSON.parse(stdout);
  expect(env).toMatchObject({ NPM_TOKEN: 'b', VENDOR_API_KEY: 'c', 'my.setting': 'd', SERVER_TOKEN: 'e' });
  expect(env).toMatchObject({ ERRAND_TASK_ID: id, ERRAND_SOCKET: socketOf(id) });
  expect(env).not.toHaveProperty('GITHUB_TOKEN');
  expect(env).not.toHaveProperty('DATABASE_URL');
});

test('a process is recorded, and a slow record loses none of its output', async ({ task }) => {
  const plain = task();
  const child = await plain.start('read end');
  expect(plain.recorded).toEqual([identify(child.pid)]);

  let store;
  const slow = task({ record: () => new Promise((resolve) => (store = resolve)) });
  expect(await slow.run('echo quick')).toMatchObject({ stdout: 'quick', code: 0 });
  store();
});

test('a failed record is a warning, and the process is still ended', async ({ task }) => {
  const sleep = sleeper();
  const { start, processes, warnings } = task({ record: () => Promise.reject(new Error('disk full')) });
  await start(`${sleep}`);
  await sleep.started();
  await processes.endAll();
  expect(sleep.pids()).toEqual([]);
  expect(warnings).toContainEqual(expect.stringContaining('disk full'));
});

test('what cannot start is refused with the cause', async ({ task, world }) => {
  const { start } = task();
  world.write('plain.sh', 'true');
  await expect(start('', { command: ['absent'] })).rejects.toThrow('Cannot start absent: it is not on the PATH.');
  await expect(start('', { command: ['./plain.sh'] })).rejects.toThrow('is not executable');
  await expect(start('true', { cwd: `${world.cwd}/gone` })).rejects.toThrow('gone does not exist');
});

test('a spawn that is under way when the task ends starts nothing', async ({ task }) => {
  const { start, processes, recorded } = task({ beforeSpawn: () => processes.endAll() });
  await expect(start('true')).rejects.toMatchObject({ code: 'wrong_state' });
  await expect(start('true')).rejects.toMatchObject({ code: 'wrong_state' });
  expect(recorded).toEqual([]);
});

test('writing to a process that has gone does no harm', async ({ task }) => {
  const child = await task().start('exit 3');
  child.stdin.write('x'.repeat(1_000_000));
  expect(await finished(child)).toMatchObject({ code: 3 });
});

test('programs are found as a shell finds them', ({ world }) => {
  world.write('folder/tool/file', '');
  world.write('plain/tool', '');
  const tool = world.write('real/tool', '', 0o755);
  const where = { env: { PATH: `/absent:${tool}:folder:plain:real` }, cwd: world.cwd };
  expect(findProgram('tool', where)).toBe(tool);
  expect(findProgram('real/tool', where)).toBe(tool);
  expect(findProgram('./tool', where)).toBeUndefined();
});

// macOS always has a sandbox.
describe.runIf(process.platform === 'linux')('with no sandbox', () => {
  test('a write task runs, and warns once', async ({ task }) => {
    const { run, warnings, processes } = task();
    await run('true', { confine: false });
    expect(warnings).toEqual([]);
    expect([await run('echo 1'), await run('echo 2')]).toMatchObject([{ stdout: '1' }, { stdout: '2' }]);
    expect(warnings).toEqual([expect.stringMatching(/not confined.*bubblewrap is not installed/)]);
    expect(await processes.canConfine()).toBe(false);
  });

  test.for([{ access: 'full', sandbox: 'required' }, { sandbox: 'off' }])(
    '%o asks for none',
    async (settings, { task }) => {
      const { run, warnings } = task({ settings });
      expect(await run('true')).toMatchObject({ code: 0 });
      expect(warnings).toEqual([]);
    },
  );

  test.for([
    [{ access: 'read' }, 'access: write'],
    [{ access: 'read', sandbox: 'off' }, 'sandbox is off'],
    [{ sandbox: 'required' }, 'sandbox: required'],
  ])('%o refuses a command', async ([settings, words], { task, world }) => {
    const refusal = { code: 'access_denied', message: expect.stringContaining(words) };
    await expect(task({ settings }).run('touch ran')).rejects.toMatchObject(refusal);
    expect(world.exists('ran')).toBe(false);
  });

  test('one that is installed but does not work counts as none, and is tried once', async ({ world }) => {
    const script = `#!/bin/sh\necho >> ${world.cwd}/tries\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1`;
    world.write(`${world.bin}/bwrap`, script, 0o755);
    const status = { available: false, detail: expect.stringContaining('No permissions') };
    expect([await sandboxStatus(world.env), await sandboxStatus(world.env)]).toEqual([status, status]);
    expect(world.read('tries')).toBe('\n');
  });
});
