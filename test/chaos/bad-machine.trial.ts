import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { connect } from '../../src/store/sqlite.ts';
import { allQuiet, detach, outcomes, unavailable } from '../recovery/support.ts';
import { gate } from '../support/gate.ts';
import { lines, statuses, storeFile } from '../support/inspect.ts';
import { test as base } from '../support/test.ts';

const test = base.extend({
  /** Puts errand's home on a small disk of its own. */
  disk: async ({ world }, use) => {
    const filler = join(world.errandHome, 'filler');
    mkdirSync(world.errandHome);
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=8m,mode=700', 'tmpfs', world.errandHome]);
    await use({
      fill: () => expect(() => writeFileSync(filler, Buffer.alloc(9 << 20))).toThrow(/ENOSPC/),
      free: () => rmSync(filler),
      remount: (mode) => execFileSync('mount', ['-o', `remount,${mode}`, world.errandHome]),
    });
    execFileSync('umount', ['--lazy', world.errandHome]);
  },
});

/** Starts one task that is about to run a command and one that is about to answer, and waits for them. */
async function startWork(world, model) {
  const held = [gate({ shell: 'echo ran >> ran' }), gate('An answer.')];
  await model({ Command: [held[0], 'Ran.'], Answer: [held[1]], Earlier: 'Earlier.' });
  const earlier = await detach(world, { goal: 'Earlier' });
  const { batch } = await detach(world, [{ goal: 'Command', inactivity: '10s' }, { goal: 'Answer' }]);
  await Promise.all(held.map(({ reached }) => reached));
  await expect.poll(() => statuses(world)[0]).toBe('completed');
  return { earlier: earlier.batch, batch, goOn: () => held.map(({ open }) => open()) };
}

async function expectHeldUntilMended(world, { earlier, batch, goOn }, words, mend) {
  goOn();
  const [waiter, newcomer, fetcher] = await Promise.all([
    world.errand(['wait', batch, '--json']),
    world.errand(['delegate', 'Earlier', '--json']),
    outcomes(world, earlier),
    // Longer than the task's inactivity window, which must not run meanwhile.
    sleep(11_000),
  ]);
  expect(waiter.json).toEqual(unavailable(words));
  expect(newcomer).toMatchObject({ code: 2, json: unavailable(words) });
  expect(fetcher).toMatchObject([{ summary: 'Earlier.' }]);
  expect(lines(world, 'ran')).toEqual([]);

  mend();
  expect(await outcomes(world, batch)).toMatchObject([{ summary: 'Ran.' }, { summary: 'An answer.' }]);
  expect([lines(world, 'ran'), statuses(world)]).toEqual([['ran'], ['completed', 'completed', 'completed']]);
  await allQuiet(world);
}

test('a full disk: callers are told, and work is held until there is room', async ({ world, model, disk }) => {
  const work = await startWork(world, model);
  disk.fill();
  await expectHeldUntilMended(world, work, 'the disk is full', disk.free);
});

test('a locked store: callers are told, and work is held until it is released', async ({ world, model }) => {
  const work = await startWork(world, model);
  const locker = connect(storeFile(world));
  locker.exec('PRAGMA busy_timeout = 10000; BEGIN IMMEDIATE');
  await expectHeldUntilMended(world, work, 'is locked', () => locker.close());
});

test('a home that is full or read-only beforehand refuses work, and keeps what it has', async ({
  world,
  model,
  disk,
}) => {
  const server = await model('Done.');
  const delegate = () => world.errand(['delegate', 'Work', '--json']);
  disk.fill();
  expect(await delegate()).toMatchObject({ code: 2, json: unavailable('full') });
  disk.free();
  const { batch_id } = (await delegate()).json;
  await allQuiet(world);

  disk.fill();
  expect(await delegate()).toMatchObject({ code: 2, json: unavailable('full') });
  disk.free();
  await allQuiet(world);
  disk.remount('ro');
  expect(await delegate()).toMatchObject({ code: 2, json: unavailable('cannot be written') });
  disk.remount('rw');
  expect(await outcomes(world, batch_id)).toMatchObject([{ summary: 'Done.' }]);
  expect(server.requests).toHaveLength(1);
});
