import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { procTable } from '../../src/processes/process-table.ts';
import { startModel } from '../../test/support/model.ts';
import { ms, percent, table, target } from '../lib/markdown.ts';
import { onStage, until } from '../lib/stage.ts';

const TASKS = 100;
/** V8 collects the start-up's garbage in the first 20 seconds or so of quiet, and then no more. */
const SETTLE_MS = 25_000;
const WATCH_MS = 20_000;

export async function idle() {
  const server = await startModel([{ hang: 'body' }]);
  const usedMs = await onStage(server, async (world) => {
    const tasks = Array.from({ length: TASKS }, (_, index) => ({ goal: `Wait for sign ${index}` }));
    world.start(['delegate', '--tasks', '-'], { input: JSON.stringify({ concurrency: TASKS, tasks }) });
    await until(() => server.requests.length === TASKS);
    await sleep(SETTLE_MS);
    const before = cpuMsIn(world);
    await sleep(WATCH_MS);
    assert.equal(server.requests.filter(({ closed }) => !closed).length, TASKS);
    return cpuMsIn(world) - before;
  });
  const share = (usedMs / WATCH_MS) * 100;
  const figure = `${TASKS} silent tasks waiting`;
  return {
    title: 'Waiting',
    table: table(['', `CPU in ${WATCH_MS / 1000} s`, 'Of a core'], [[figure, ms(usedMs), percent(share)]]),
    targets: [target(`${figure}, of a core`, share, 1, percent)],
  };
}

function cpuMsIn({ home }) {
  const homeOf = procTable.variableReader('HOME');
  const processes = procTable.list().filter(({ pid }) => homeOf(pid) === home);
  assert.equal(processes.length, 3, 'expected the command, the keeper and the runner');
  return processes.reduce((sum, { cpuMs, reapedCpuMs }) => sum + cpuMs + reapedCpuMs, 0);
}
