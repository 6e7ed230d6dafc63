import assert from 'node:assert/strict';
import { join } from 'node:path';
import { startModelServer } from '../../src/demo/model-server.ts';
import { CLI } from '../../test/support/world.ts';
import { count, ms, table, target, times } from '../lib/markdown.ts';
import { onStage, run, timed } from '../lib/stage.ts';

const LENGTHS = [1000, 10_000];

/** Each task comes after the one before it, so all the others are queued while one runs. */
export async function chain() {
  const delays = [];
  for (const length of LENGTHS) delays.push((await timeOfChain(length)) / length);
  const [short, long] = LENGTHS.map(count);
  const rows = LENGTHS.map((length, at) => [count(length), ms(delays[at] * length), ms(delays[at])]);
  return {
    title: 'A chain of tasks',
    table: table(['Tasks', 'Wall time', 'For each'], rows),
    targets: [target(`Time a task in an \`after\` chain, ${long} against ${short}`, delays[1] / delays[0], 1.1, times)],
  };
}

async function timeOfChain(length) {
  // Each answer counts on from the one before, so the last is right only if every task has heard its predecessor.
  const server = await startModelServer(({ prompt }) => `Count ${Number(/Count (\d+)/.exec(prompt)?.[1] ?? 0) + 1}`);
  return onStage(server, (world) => {
    const tasks = Array.from({ length }, (_, at) => ({
      name: `step-${at}`,
      goal: 'Say the next number.',
      ...(at > 0 && { after: `step-${at - 1}` }),
    }));
    const file = world.write(join(world.root, 'tasks.json'), JSON.stringify({ tasks }));
    return timed(async () => {
      const { results } = JSON.parse(await run(world, [process.execPath, CLI, 'delegate', '--tasks', file, '--json']));
      assert.equal(results.at(-1).summary, `Count ${length}`);
    });
  });
}
