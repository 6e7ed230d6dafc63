import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { signalProcess } from '../../src/processes/identity.ts';
import { processesIn, query } from '../support/inspect.ts';
import { startModel } from '../support/model.ts';
import { buildWorld } from '../support/world.ts';
import { audit, recoveryTimes } from './audit.ts';
import { Killer } from './killer.ts';
import { landBatch } from './lander.ts';
import { makeProject, stateOfCheckout } from './project.ts';
import { seeded } from './random.ts';
import { AGENTS, goalOf, nextStep, planBatches, planKinds } from './workload.ts';

/** A caller that hears nothing for this long gives up, and its tasks count as lost. */
const PATIENCE = '5m';
/** Batches that follow each other run at about the same time, so their landings compete for the branch. */
const BATCHES_ON_BRANCH = 3;
const MOST_KILLS_OF_LANDING = 3;

/** Runs tasks from several callers at once under a hail of kills, and says what came of them. */
export async function playRound(round) {
  const { seed, callers, batchSize, editEvery = 1, kills, sabotage } = round;
  const random = seeded(seed);
  const kinds = sabotage?.kinds ?? planKinds(round, random);
  const batches = planBatches(kinds, batchSize).map((tasks, at) => ({
    tasks,
    branch: `landed-${Math.floor(at / editEvery / BATCHES_ON_BRANCH)}`,
    landingKills: sabotage ? 0 : random.below(MOST_KILLS_OF_LANDING + 1),
  }));
  const world = buildWorld();
  makeProject(world);
  const checkoutBefore = stateOfCheckout(world);
  const liveCallers = new Map();
  // Most tasks make three requests after their first, so this leaves the last kills time to find victims.
  const killer = new Killer(world, liveCallers, random, { kills, requests: kinds.length * 2, only: sabotage?.kill });
  const server = await startModel((request) => {
    if (request.results.length > 0) killer.onRequest(goalOf(request));
    return nextStep(world, request, sabotage?.stray);
  });
  Object.assign(world.env, { ERRAND_MODEL: 'scripted', ERRAND_BASE_URL: `${server.url}/v1`, ERRAND_MAX_DEPTH: '2' });
  world.write(join(world.errandHome, 'config.yaml'), JSON.stringify({ agents: AGENTS, sandbox: 'off' }));

  const [delivered, landings] = [[], []];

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
    const refusal = json?.error?.message ?? stderr;
    delivered.push(...batch.map(({ goal }, at) => ({ goal, outcome: json?.results?.[at], refusal })));
    return json?.batch_id;
  }

  async function callAndLand({ tasks: all, branch, landingKills }) {
    const id = await call(all);
    const tasks = all.filter(({ worktree }) => worktree);
    if (!id || tasks.length === 0) return;
    const land = () => landBatch(world, { id, branch, pieces: tasks.length, kills: landingKills }, random);
    landings.push({ tasks, branch, ...(await (sabotage?.land?.(world, land) ?? land())) });
  }

  try {
    if (sabotage?.sql) {
      await world.errand(['ps']);
      query(world, sabotage.sql);
    }
    const start = performance.now();
    const work = async () => {
      for (let batch = batches.shift(); batch; batch = batches.shift()) await callAndLand(batch);
    };
    await Promise.all(Array.from({ length: callers }, work));
    const seconds = (performance.now() - start) / 1000;
    await killer.settled();
    const left = await leftIn(world, sabotage?.stray ? 2000 : 20_000);
    const { faults, ...figures } = await audit(world, { delivered, landings, left });
    return {
      seconds,
      kills: killer.kills,
      landings: { batches: landings.length, kills: landings.reduce((sum, { killed }) => sum + killed, 0) },
      faults: { ...faults, checkout: differences(checkoutBefore, stateOfCheckout(world)) },
      ...figures,
      ...recoveryTimes(world, killer.deaths),
    };
  } finally {
    for (const identity of processesIn(world)) signalProcess(identity, 'SIGKILL');
    await Promise.all([world.destroy(), server.close()]);
  }
}

function differences(before, after) {
  const onlyIn = (one, other) => one.filter((line) => !other.includes(line));
  return [...onlyIn(before, after).map((line) => `was ${line}`), ...onlyIn(after, before).map((line) => `is ${line}`)];
}

/** Runners take a moment to notice that they are done. */
async function leftIn(world, graceMs) {
  const deadline = performance.now() + graceMs;
  while (processesIn(world).length > 0 && performance.now() < deadline) await sleep(100);
  return processesIn(world);
}
