import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { createErrand } from '../../dist/index.js';
import { startModel } from '../../test/support/model.ts';
import { ms, table, target } from '../lib/markdown.ts';
import { onStage, percentile, timed, until } from '../lib/stage.ts';

const SAMPLES = 200;
const BYSTANDERS = 100;

/** This process is the caller, and the tasks run in a detached runner, beside a hundred silent ones. */
export async function latency() {
  const server = await startModel({ Hang: [{ hang: 'body' }], Answer: () => sleep(10, 'Done.') });
  const samples = await onStage(server, async ({ cwd, env }) => {
    const errand = createErrand({ cwd, env, concurrency: BYSTANDERS + 1 });
    try {
      await errand.delegate(
        { tasks: Array.from({ length: BYSTANDERS }, () => ({ goal: 'Hang here' })) },
        { detach: true },
      );
      await until(() => server.requests.length === BYSTANDERS);
      return {
        'From storing an outcome until its caller wakes': await sample(() => waking(errand)),
        'From a stop until the agent is interrupted': await sample(() => stopping(errand, server)),
      };
    } finally {
      await errand.close();
    }
  });
  const all = Object.entries(samples);
  const rows = all.map(([name, delays]) => [name, ...[50, 95, 100].map((rank) => ms(percentile(delays, rank)))]);
  return {
    title: 'Waking and stopping',
    table: table(['', 'Median', '95th percentile', 'Worst'], rows),
    targets: all.map(([name, delays]) => target(`${name}, 95th percentile`, percentile(delays, 95), 50, ms)),
  };
}

async function sample(measure) {
  const delays = [];
  while (delays.length < SAMPLES) delays.push(await measure());
  return delays;
}

/** From the outcome's timestamp, which is taken before its commit, until the caller holds the outcome. */
async function waking(errand) {
  const { batch_id, results } = await errand.delegate({ goal: 'Answer me' });
  const wokenAt = Date.now();
  assert.equal(results[0].status, 'completed');
  const entries = [];
  await errand.wait(batch_id, { onEvent: (entry) => entries.push(entry) });
  return wokenAt - entries.find(({ type }) => type === 'ended').at;
}

/** From the call until the model server sees the connection close. */
async function stopping(errand, { requests }) {
  const index = requests.length;
  const { batch_id } = await errand.delegate({ goal: 'Hang here' }, { detach: true });
  await until(() => requests[index]);
  const [delay, { results }] = await Promise.all([
    timed(() => until(() => requests[index].closed)),
    errand.stop(batch_id),
  ]);
  assert.equal(results[0].exit_reason, 'stopped');
  return delay;
}
