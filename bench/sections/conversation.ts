import assert from 'node:assert/strict';
import { join } from 'node:path';
import { startModelServer } from '../../src/demo/model-server.ts';
import { bareConversation, ERRAND } from '../lib/contenders.ts';
import { bill } from '../lib/fan-out.ts';
import { count, ms, table, target, times } from '../lib/markdown.ts';
import { onStage } from '../lib/stage.ts';
import { ORDINARY_TEXT } from '../lib/workload.ts';

const LENGTHS = [200, 2000];
const ANSWER = 'I have read them all.';

export async function conversation() {
  const runs = [];
  for (const steps of LENGTHS) runs.push({ steps, ...(await costsOf(steps)) });
  const rows = runs.map(({ steps, own, least, megabytes }) => [
    count(steps),
    `${count(megabytes)} MB`,
    ms(own),
    ms(least),
    times(own / least),
  ]);
  const { steps, own, least } = runs.at(-1);
  const figure = `CPU of one conversation of ${count(steps)} steps, against a bare loop with the same requests`;
  return {
    title: 'One long conversation',
    table: table(['Steps', 'Sent', 'CPU of errand', 'Bare loop', 'Ratio'], rows),
    targets: [target(figure, own / least, 2, times)],
  };
}

/** One agent reads another file at each step. The bare loop then starts from errand's first request. */
async function costsOf(steps) {
  let paths = [];
  let sent = { sizes: [] };
  const server = await startModelServer(({ turn, body, headers }) => {
    sent.sizes.push(Number(headers['content-length']));
    sent.first ??= body;
    sent.last = body;
    if (turn === steps) return ANSWER;
    return { calls: [{ id: `call_${turn}`, tool: 'read_file', args: { path: paths[turn] } }] };
  });
  return onStage(server, async (world) => {
    const play = async (contender, tasks) => {
      console.error(`  ${contender.name}: ${steps} steps`);
      sent = { sizes: [] };
      const tasksFile = world.write(join(world.root, 'tasks.json'), JSON.stringify(tasks));
      const { answers, cpuMs } = await bill(world, contender, { url: server.url, tasksFile });
      assert.deepEqual(answers, [ANSWER]);
      assert.equal(sent.sizes.length, steps + 1, 'a request was repeated, or the conversation was compacted');
      return { cpuMs, ...sent };
    };
    paths = Array.from({ length: steps }, (_, step) => world.write(`${step}.txt`, `${ORDINARY_TEXT}File ${step}\n`));
    const roomy = { driver: 'builtin', model: 'scripted', base_url: `${server.url}/v1`, context_window: 10_000_000 };
    world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents: { roomy } }));
    const task = { goal: 'Read every file.', agent: 'roomy', max_iterations: steps + 1 };
    const errand = await play(ERRAND, { tasks: [task] });
    const bare = await play(bareConversation(), errand.first);
    assert.deepEqual(bare.sizes, errand.sizes, 'the requests differ in size');
    assert.deepEqual(bare.last, errand.last, 'the last requests differ');
    return { own: errand.cpuMs, least: bare.cpuMs, megabytes: errand.sizes.reduce((sum, size) => sum + size) / 1e6 };
  });
}
