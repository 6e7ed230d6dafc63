import { randomUUID } from 'node:crypto';
import { chmodSync, existsSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { makeScratch, removeScratch, scratchOf, socketOf } from '../../src/processes/scratch.ts';
import { test } from '../support/test.ts';

test('a scratch folder is private, keeps its files, and has room for a socket', async ({ world }) => {
  const id = randomUUID();
  onTestFinished(() => removeScratch(id));
  const scratch = await makeScratch(id);
  world.write(join(scratch, 'kept'), '');

  expect(await makeScratch(id)).toBe(scratch);
  expect(existsSync(join(scratch, 'kept'))).toBe(true);
  expect([scratch, dirname(scratch)].map((folder) => statSync(folder).mode & 0o777)).toEqual([0o700, 0o700]);
  expect(socketOf(id).length).toBeLessThan(100);
});

test('removal takes read-only folders, follows no link, and can be repeated', async ({ world }) => {
  const id = randomUUID();
  const scratch = await makeScratch(id);
  chmodSync(dirname(world.write(join(scratch, 'locked/file'), '')), 0o500);
  symlinkSync(dirname(world.write('precious/file', '')), join(scratch, 'link'));

  await removeScratch(id);
  await removeScratch(id);
  expect(existsSync(scratch)).toBe(false);
  expect(world.exists('precious/file')).toBe(true);
});

test.for(['', '..', 'a/b', '.sessions'])('%j names no scratch folder', (id) => {
  expect(() => scratchOf(id)).toThrow('is not a task id');
});

test('a scratch root that another user made is refused', async ({ world }) => {
  const stranger = vi.spyOn(process, 'getuid').mockReturnValue(2_000_000_000 + process.pid);
  vi.resetModules();
  const asStranger = await import('../../src/processes/scratch.ts');
  stranger.mockRestore();
  const planted = world.write(join(asStranger.SCRATCH_ROOT, 'task/file'), '');
  onTestFinished(() => rmSync(asStranger.SCRATCH_ROOT, { recursive: true }));

  await expect(asStranger.makeScratch('task')).rejects.toThrow("is not a folder of this user's");
  await asStranger.removeScratch('task');
  expect(existsSync(planted)).toBe(true);
});
