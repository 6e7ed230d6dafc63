import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { expect } from 'vitest';
import { fillHistory } from '../support/history.ts';
import { query, statuses } from '../support/inspect.ts';
import { test } from '../support/test.ts';
import { ROOT } from '../support/world.ts';
import { allQuiet, appears, kill, outcomes, runnerOf } from './support.ts';

/** Runs a program in which `open()` gives an errand whose tasks run in that program. */
function runProgram(world, code) {
  const source = `import { createErrand } from ${JSON.stringify(join(ROOT, 'dist/index.js'))};
    const open = () => createErrand({ tools: {}, builtinTools: true });
    ${code}`;
  return new Promise((resolve) => {
    execFile(process.execPath, [world.write(join(world.root, 'program.mjs'), source)], world, (error, stdout, stderr) =>
      resolve({ failed: error !== null, stdout, stderr }),
    );
  });
}

test('closing the library straight after an outcome is silent, and prunes old records', async ({ world, model }) => {
  await model([{ shell: 'true' }, 'Done.']);
  await fillHistory(world.errandHome, 10, { days: 4000 });
  const code = `for (const round of [1, 2, 3]) {
    const errand = open();
    console.log((await errand.delegate({ goal: 'Work' })).results[0].status);
    await errand.close();
  }`;
  expect(await runProgram(world, code)).toEqual({ failed: false, stdout: 'completed\n'.repeat(3), stderr: '' });
  expect(statuses(world).length).toBeLessThan(10);
});

test('a task that ran in a program that was killed ends runner_lost, with its processes', async ({ world, model }) => {
  await model([{ shell: 'touch started; sleep 600' }]);
  const running = runProgram(world, "await open().delegate({ goal: 'Work' });");
  await appears(world, 'started');
  const [{ id }] = query(world, 'SELECT id FROM tasks');
  await kill((await runnerOf(world, id)).runner);
  await running;
  expect(await outcomes(world, id)).toMatchObject([
    { exit_reason: 'runner_lost', error: expect.stringContaining('the program that it ran in has ended') },
  ]);
  await allQuiet(world);
});
