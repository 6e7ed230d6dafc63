import assert from 'node:assert/strict';
import { join } from 'node:path';
import { startModel } from '../../test/support/model.ts';
import { CLI } from '../../test/support/world.ts';
import { makeBigRepository, writeFiles } from '../lib/big-repository.ts';
import { count, ms, table, target, times } from '../lib/markdown.ts';
import { medians, onStage, run, timed, untilTrashIsEmpty } from '../lib/stage.ts';

const FILES = 30_000;
const ROUNDS = 7;

/** What the dependencies add to the wait for a task's first request. The task then counts the files that it has. */
export async function dependencies() {
  let firstRequestAt = 0;
  const server = await startModel([
    () => {
      firstRequestAt = performance.now();
      return { shell: 'echo "$(find . -path "./node_modules/*" -type f | wc -l) files"' };
    },
    ({ results }) => results[0],
  ]);
  const [copying, bare, supplied] = await onStage(server, async (world) => {
    await makeBigRepository(world, 20);
    writeFiles(world, 'node_modules', FILES);
    const untilRequest = (setting, files) => async () => {
      const start = performance.now();
      const flags = ['--worktree', '--worktree-dependencies', setting, '--json'];
      const { results } = JSON.parse(await run(world, [process.execPath, CLI, 'delegate', 'Count.', ...flags]));
      assert.match(results[0].summary, new RegExp(`^${files} files`));
      await untilTrashIsEmpty(world);
      return firstRequestAt - start;
    };
    return medians(ROUNDS, [() => plainCopy(world), untilRequest('none', 0), untilRequest('auto', FILES)]);
  });
  const ratio = (supplied - bare) / copying;
  const figure = `Dependencies of ${count(FILES)} files made ready`;
  return {
    title: figure,
    table: table(
      ['`cp -a`', 'First request, without them', 'With them', 'Ratio'],
      [[ms(copying), ms(bare), ms(supplied), times(ratio)]],
    ),
    targets: [target(`${figure}, against \`cp -a\``, ratio, 1, times)],
  };
}

async function plainCopy(world) {
  const copy = join(world.root, 'copy');
  const delay = await timed(() => run(world, ['cp', '-a', 'node_modules', copy]));
  await run(world, ['rm', '-rf', copy]);
  return delay;
}
