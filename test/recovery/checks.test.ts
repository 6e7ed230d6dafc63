import { readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { lines, processesIn } from '../support/inspect.ts';
import { write } from '../support/steps.ts';
import { test } from '../support/test.ts';
import { allQuiet, detach, kill, killRunner, outcomes, runnerOf, until } from './support.ts';

const FILES = { 'answer.txt': 'wrong', 'tests/expected': 'right' };
const copiesIn = (world) => readdirSync(join(world.home, 'errand-worktrees'));

/** A check that notes which files it got, and waits for the file `go-N` on its Nth run. */
function heldCheck(world) {
  const log = join(world.root, 'log');
  const note = `echo "$(cat answer.txt) $(cat tests/expected)" >> ${log}; run=$(grep -c . ${log})`;
  return {
    verify: `${note}; ${until(`${world.root}/go-$run`)}; grep -qf tests/expected answer.txt`,
    reached: (run) => expect.poll(() => lines(world, log).length).toBeGreaterThanOrEqual(run),
    release: (...runs) => runs.map((run) => world.write(join(world.root, `go-${run}`), '')),
    runs: () => lines(world, log),
  };
}

test.for([false, true])(
  'crashes during the extra runs lose no evidence, with worktree: %s',
  async (worktree, { world, model }) => {
    world.repository(FILES);
    const answer = gate('Done.');
    await model([{ shell: 'printf right > answer.txt; printf igh > tests/expected' }, answer]);
    const check = heldCheck(world);
    const { tasks } = await detach(world, { goal: 'Work', verify: check.verify, worktree, access: 'full' });

    await Promise.all([answer.reached, check.reached(1)]);
    await killRunner(world, tasks[0]);
    check.release(2, 3);
    answer.open();
    await check.reached(4);
    await killRunner(world, tasks[0]);
    check.release(5, 6);

    expect(await outcomes(world, tasks[0])).toMatchObject([{ status: 'completed', evidence: 'fixed' }]);
    expect(check.runs()).toEqual([
      'wrong right',
      'wrong right',
      'right igh',
      'right right',
      'right igh',
      'right right',
    ]);
    await allQuiet(world);
    expect(copiesIn(world).filter((name) => !name.startsWith(tasks[0]))).toEqual([]);
  },
);

test('a runner that is lost for good leaves no check running, and its resume knows the original tests', async ({
  world,
  model,
}) => {
  world.repository(FILES);
  const answer = gate('Done.');
  await model([write('tests/expected', 'wrong'), answer]);
  const check = heldCheck(world);
  const { tasks } = await detach(world, { goal: 'Work', verify: check.verify, access: 'full' });
  await Promise.all([answer.reached, check.reached(1)]);
  const { runner, keeper } = await runnerOf(world, tasks[0]);
  await kill(keeper, runner);
  expect(processesIn(world)).not.toEqual([]);

  expect(await outcomes(world, tasks[0])).toMatchObject([{ exit_reason: 'runner_lost', evidence: 'unchecked' }]);
  await allQuiet(world);
  expect(copiesIn(world)).toEqual([]);
  answer.open();
  check.release(2, 3, 4);
  expect((await world.errand(['resume', tasks[0], '--json'])).json.results).toMatchObject([
    { evidence: 'changed_checks' },
  ]);
});

test('a run before the task that is killed is not taken for a failure that the task has fixed', async ({
  world,
  model,
}) => {
  world.repository(FILES);
  await model([write('new', ''), 'Done.']);
  const { tasks } = await detach(world, { goal: 'Work', verify: 'test -e new || kill -9 $$' });
  expect(await outcomes(world, tasks[0])).toMatchObject([
    { evidence: 'passed', warnings: expect.arrayContaining([expect.stringContaining('that run was killed')]) },
  ]);
});

test("a copy for a check does without git's files that go away while it is made", async ({ world, model }) => {
  world.repository(FILES);
  // Like a ref that another task deletes, this is listed in its folder and then cannot be read.
  symlinkSync('gone', join(world.cwd, '.git/refs/tags/deleted'));
  await model([write('new', ''), 'Done.']);
  const { tasks } = await detach(world, { goal: 'Work', verify: 'test -e new' });
  expect(await outcomes(world, tasks[0])).toMatchObject([{ evidence: 'fixed' }]);
});
