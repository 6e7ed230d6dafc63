import assert from 'node:assert/strict';
import { join } from 'node:path';
import { startModel } from '../../test/support/model.ts';
import { CLI } from '../../test/support/world.ts';
import { makeBigRepository, pathOfFile, TRACKED_FILES } from '../lib/big-repository.ts';
import { count, ms, table, target, times } from '../lib/markdown.ts';
import { medians, onStage, percentile, run, timed, untilTrashIsEmpty } from '../lib/stage.ts';

const ROUNDS = 11;
const FILE = pathOfFile('packages', 0);

/** The whole way of one edit, from a cold command until it is in the user's checkout. */
export async function worktree() {
  const server = await startModel([({ prompt }) => ({ shell: edit(/mark-\d+/.exec(prompt)[0]) }), 'Done.']);
  const deletions = [];
  const [byGit, byErrand] = await onStage(server, async (world) => {
    await makeBigRepository(world);
    let marks = 0;
    const checked = (way) => async () => {
      const mark = `mark-${++marks}`;
      const delay = await timed(() => way(world, mark));
      if (way === withErrand) deletions.push(await timed(() => untilTrashIsEmpty(world)));
      assert.ok(world.read(FILE).endsWith(`${mark}\n`), 'the edit did not reach the checkout');
      assert.equal(world.git(['worktree', 'list']).trim().split('\n').length, 1, 'a worktree is left');
      world.git(['commit', '-qa', '--allow-empty', '-m', mark]);
      return delay;
    };
    return medians(ROUNDS, [checked(withGit), checked(withErrand)]);
  });
  const row = (name, delay) => [name, ms(byGit), ms(delay), times(delay / byGit)];
  const figure = `One edit in a worktree, until merged, ${count(TRACKED_FILES)} files`;
  return {
    title: figure,
    table: table(
      ['', 'git', 'errand', 'Ratio'],
      [
        row('Until merged', byErrand),
        row("Until the worktree's files are deleted too", byErrand + percentile(deletions, 50)),
      ],
    ),
    targets: [target(`${figure}, against git`, byErrand / byGit, 1.5, times)],
  };
}

const edit = (mark) => `echo ${mark} >> ${FILE}`;

async function withGit(world, mark) {
  const path = join(world.root, mark);
  const inWorktree = { cwd: path, env: world.env };
  await run(world, ['git', 'worktree', 'add', '-q', '-b', mark, path]);
  await run(inWorktree, ['sh', '-c', edit(mark)]);
  await run(inWorktree, ['git', 'commit', '-qam', mark]);
  await run(world, ['git', 'merge', '-q', mark]);
  await run(world, ['git', 'worktree', 'remove', path]);
}

async function withErrand(world, mark) {
  const errand = (...args) => run(world, [process.execPath, CLI, ...args, '--json']);
  const { results } = JSON.parse(await errand('delegate', `Add ${mark}.`, '--worktree'));
  await errand('merge', results[0].task_id);
}
