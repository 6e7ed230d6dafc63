import assert from 'node:assert/strict';
import { fillHistory } from '../../test/support/history.ts';
import { CLI } from '../../test/support/world.ts';
import { count, ms, table, target, times } from '../lib/markdown.ts';
import { medians, onStage, run, timed } from '../lib/stage.ts';

const PAST_TASKS = 100_000;
const ROUNDS = 21;

export async function history() {
  const delays = await onStage(undefined, measure);
  const ratioOf = (name) => delays[name] / delays['node -e 0'];
  const rows = Object.entries(delays).map(([name, delay]) => [`\`${name}\``, ms(delay), times(ratioOf(name))]);
  const past = `${count(PAST_TASKS)} past tasks`;
  return {
    title: `With ${past}`,
    table: table(['', 'Wall time', '÷ `node -e 0`'], rows),
    targets: ['errand ps', 'errand show ID', 'errand inbox'].map((name) =>
      target(`\`${name}\` with ${past}, against \`node -e 0\``, ratioOf(name), 3, times),
    ),
  };
}

async function measure(world) {
  await fillHistory(world.errandHome, PAST_TASKS);
  const { tasks } = (await world.errand(['ps', '--all', '--json'])).json;
  const prefix = tasks.find(({ status }) => status === 'completed').task_id.slice(0, 8);
  const printing = (expected, args) => () =>
    timed(async () => assert.ok((await run(world, [process.execPath, ...args])).includes(expected)));
  const commands = {
    'node -e 0': printing('', ['-e', '0']),
    'errand ps': printing('Nothing is running', [CLI, 'ps']),
    'errand ps --all': printing(prefix, [CLI, 'ps', '--all']),
    'errand show ID': printing('completed', [CLI, 'show', prefix]),
    'errand inbox': printing('15000 items elsewhere', [CLI, 'inbox']),
  };
  const delays = await medians(ROUNDS, Object.values(commands));
  return Object.fromEntries(Object.keys(commands).map((name, index) => [name, delays[index]]));
}
