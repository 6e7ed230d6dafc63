import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { signalProcess } from '../../src/processes/identity.ts';
import { processesIn, query } from '../support/inspect.ts';
import { startModel } from '../support/model.ts';
import { buildWorld } from '../support/world.ts';
import { audit, recoveryTimes } from './audit.ts';
import { Killer } from './killer.ts';
import { seeded } from './random.ts';
import { AGENTS, goalOf, nextStep, planTasks } from './workload.ts';

/** A caller that hears nothing for this long gives up, and its tasks count as lost. */
const PATIENCE = '5m';

/** Runs tasks from several callers at once under a hail of kills, and says what came of them. */
export async function playRound({ seed, tasks: count, callers, batchSize, kills, sabotage }) {
  const random = seeded(seed);
  const tasks = planTasks(count, random).map((task, at) => (sabotage ? { goal: `shell-${at}` } : task));
  const batches = Array.from({ length: count / batchSize }, (_, at) =>
    tasks.slice(at * batchSize, (at + 1) * batchSize),
  );
  const world = buildWorld();
  const liveCallers = new Map();
  // Most tasks make three requests after their first, so this leaves the last kills time to find victims.
  const killer = new Killer(world, liveCallers, random, { kills, requests: count * 2, only: sabotage?.kill });
  const server = await startModel((request) => {
    if (request.results.length > 0) killer.onRequest(goalOf(request));
    return nextStep(request, sabotage?.stray);
  });
  Object.assign(world.env, { ERRAND_MODEL: 'scripted', ERRAND_BASE_URL: `${server.url}/v1`, ERRAND_MAX_DEPTH: '2' });
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents: AGENTS, sandbox: 'off' }));

  /** A caller that is killed makes the same call again, under the same key. */
  async function call(batch) {
    const args = ['delegate', '--tasks', '-', '--id', batch[0].goal, '--wait', PATIENCE, '--json'];
    const { child, done } = world.start(args, { input: JSON.stringify(batch) });
    liveCallers.set(
      child,
      batch.map(({ goal }) => goal),
    );
    const { signal, json, stderr } = await done;
    liveCallers.delete(child);
    if (signal === 'SIGKILL') return call(batch);
    return batch.map(({ goal }, at) => ({
      goal,
      outcome: json?.results?.[at],
      refusal: json?.error?.message ?? stderr,
    }));
  }

  try {
    if (sabotage?.sql) {
      await world.errand(['ps']);
      query(world, sabotage.sql);
    }
    const start = performance.now();
    const delivered = [];
    const work = async () => {
      for (let batch = batches.shift(); batch; batch = batches.shift()) delivered.push(...(await call(batch)));
    };
    await Promise.all(Array.from({ length: callers }, work));
    const seconds = (performance.now() - start) / 1000;
    await killer.settled();
    const left = await leftIn(world, sabotage?.stray ? 2000 : 20_000);
    return {
      seconds,
      kills: killer.kills,
      ...(await audit(world, delivered, left)),
      ...recoveryTimes(world, killer.deaths),
    };
  } finally {
    for (const identity of processesIn(world)) signalProcess(identity, 'SIGKILL');
    await Promise.all([world.destroy(), server.close()]);
  }
}

/** Runners take a moment to notice that they are done. */
async function leftIn(world, graceMs) {
  const deadline = performance.now() + graceMs;
  while (processesIn(world).length > 0 && performance.now() < deadline) await sleep(100);
  return processesIn(world);
}
