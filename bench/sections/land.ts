import assert from 'node:assert/strict';
import { join } from 'node:path';
import { startModel } from '../../test/support/model.ts';
import { CLI } from '../../test/support/world.ts';
import { makeBigRepository, pathOfFile, TRACKED_FILES } from '../lib/big-repository.ts';
import { count, ms, table, target, times } from '../lib/markdown.ts';
import { medians, onStage, run, timed, untilTrashIsEmpty } from '../lib/stage.ts';

const PIECES = 100;
const ROUNDS = 1;
const CHECK = 'true';

/** Every piece has a whole worktree of its own, as after a night's work, so this needs 10 GB of disk. */
export async function land() {
  const server = await startModel([
    ({ prompt }) => ({ shell: `echo edit >> ${pathOfFile('packages', Number(/Edit file (\d+)/.exec(prompt)[1]))}` }),
    'Done.',
  ]);
  const [landing, atOnce, oneByOne, status] = await onStage(server, measure);
  const rows = Object.entries({
    '`errand land`': landing,
    'One `git cherry-pick` of all': atOnce,
    '`git cherry-pick` and the check, for each piece': oneByOne,
    "`git status` in each piece's worktree": status,
  }).map(([name, delay]) => [name, ms(delay), ms(delay / PIECES)]);
  const figure = `\`land\` of ${PIECES} pieces, ${count(TRACKED_FILES)} files`;
  return {
    title: figure,
    table: table(['', 'In all', 'For each piece'], rows),
    targets: [
      target(`${figure}, against \`git cherry-pick\` and the check for each`, landing / oneByOne, 3, times),
      target(`${figure}, against one \`git cherry-pick\` of all`, landing / atOnce, 3, times),
    ],
  };
}

async function measure(world) {
  await makeBigRepository(world);
  const errand = async (...args) => JSON.parse(await run(world, [process.execPath, CLI, ...args, '--json']));
  const tasks = Array.from({ length: PIECES }, (_, piece) => ({
    goal: `Edit file ${piece * (TRACKED_FILES / PIECES)}.`,
  }));
  const batch = { tasks, worktree: true, verify: CHECK, verify_baseline: false };
  const made = await errand('delegate', '--tasks', world.write(join(world.root, 'tasks.json'), JSON.stringify(batch)));
  const worktrees = made.results.map(({ worktree }) => worktree.path);

  let round = 0;
  let commits = [];
  const landAll = async () => {
    const delay = await timed(async () => {
      const { results } = await errand('land', made.batch_id, '--branch', `landed-${++round}`);
      assert.ok(results.every(({ state, message }) => state === 'landed' && message.includes(CHECK)));
      commits = results.flatMap((result) => result.commits);
      assert.equal(commits.length, PIECES);
    });
    await untilTrashIsEmpty(world);
    return delay;
  };
  const picking = (script) => async () => {
    world.git(['checkout', '-q', '--detach', 'main']);
    const delay = await timed(() => run(world, ['sh', '-ec', script, 'sh', ...commits]));
    assert.equal(world.git(['diff', 'HEAD', `landed-${round}`]), '');
    world.git(['checkout', '-q', 'main']);
    return delay;
  };
  const statusOfAll = 'for path; do git -C "$path" status --short; done';
  const delays = await medians(ROUNDS, [
    landAll,
    picking('git cherry-pick "$@"'),
    picking(`for commit; do git cherry-pick "$commit"; sh -c ${CHECK}; done`),
    () => timed(() => run(world, ['sh', '-ec', statusOfAll, 'sh', ...worktrees])),
  ]);
  // The world's own clean-up would take several times as long.
  await run(world, ['sh', '-c', 'printf "%s\\0" "$@" | xargs -0 -P 12 -n 1 rm -rf', 'sh', ...worktrees]);
  return delays;
}
