// `npm run bench:cluster` prints the tables of docs/cluster.md. This process is the caller, and the model answers at once.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { createErrand } from '../dist/index.js';
import { FARM, openLab, SHOP } from '../test/cluster/lab/lab.ts';
import { count, ms, table, times } from './lib/markdown.ts';
import { percentile, timed, until } from './lib/stage.ts';

const SAMPLES = 30;
const AT_ONCE = 50;
const HELD = 100;
const HELD_SECONDS = 20;
const MS_PER_TICK = 10;

const lab = await openLab();
Object.assign(lab.script, { Answer: 'Done.', Hang: [{ hang: 'body' }] });
try {
  const serve = async (name) =>
    (await lab.machine(name, { projects: { Shop: SHOP } })).serve(...FARM, '--slots', String(HELD / 2));
  const [caller] = await Promise.all([lab.caller(), serve('east'), serve('west')]);
  const errand = createErrand({ cwd: caller.folder('Shop'), env: caller.env });
  try {
    await report(errand);
  } finally {
    await errand.close();
  }
} finally {
  await lab.close();
}

async function report(errand) {
  const [here, afar] = [await measure(errand, 'builtin'), await measure(errand, 'farm')];
  const row = (name, read, show) => [name, show(read(here)), show(read(afar)), times(read(afar) / read(here))];
  const rows = [
    row('One task, median', ({ delays }) => percentile(delays, 50), ms),
    row('One task, 95th percentile', ({ delays }) => percentile(delays, 95), ms),
    row('From a stop until the agent is interrupted, median', ({ stops }) => percentile(stops, 50), ms),
    row('The same, worst', ({ stops }) => percentile(stops, 100), ms),
  ];
  console.log(`Measured on ${availableParallelism()} cores (${cpus()[0].model}), Node ${process.versions.node}.\n`);
  console.log(table(['', 'Here', 'Through the cluster', 'Ratio'], rows));
  console.log(`\nAdded latency, median: ${ms(percentile(afar.delays, 50) - percentile(here.delays, 50))}.`);
  console.log(`History of a short task: ${count(await eventsOfOne(errand))} events.`);
  console.log(`Temporal's CPU for each running task, a second: ${ms(await serverCost(errand))}.`);
}

async function measure(errand, agent) {
  console.error(`Measuring ${agent}…`);
  const answer = async (length) => {
    const { results } = await errand.delegate({ agent, tasks: tasksOf('Answer', length), concurrency: AT_ONCE });
    assert.deepEqual(new Set(results.map(({ summary }) => summary)), new Set(['Done.']));
  };
  await answer(AT_ONCE);
  const [delays, stops] = [[], []];
  while (delays.length < SAMPLES) delays.push(await timed(() => answer(1)));
  while (stops.length < SAMPLES) {
    const { batch_id, requests } = await hang(errand, agent, 1);
    // Spread over the time between two heartbeats.
    await sleep((1000 * stops.length) / SAMPLES);
    const [delay] = await Promise.all([timed(() => until(() => requests[0].closed)), errand.stop(batch_id)]);
    stops.push(delay);
  }
  return { delays, stops };
}

async function eventsOfOne(errand) {
  const { results } = await errand.delegate({ agent: 'farm', goal: 'Answer me' });
  return (await lab.temporal.workflow(results[0].task_id).describe()).historyLength;
}

/** What the server uses with silent tasks running, less what it uses with none. */
async function serverCost(errand) {
  const cpuMs = () => {
    const fields = readFileSync(`/proc/${lab.temporal.pid}/stat`, 'utf8').split(' ');
    return (Number(fields[13]) + Number(fields[14])) * MS_PER_TICK;
  };
  const perSecond = async () => {
    const before = cpuMs();
    await sleep(HELD_SECONDS * 1000);
    return (cpuMs() - before) / HELD_SECONDS;
  };
  const idle = await perSecond();
  const { batch_id } = await hang(errand, 'farm', HELD);
  const busy = await perSecond();
  await errand.stop(batch_id);
  return (busy - idle) / HELD;
}

async function hang(errand, agent, length) {
  const earlier = lab.requests('Hang').length;
  const { batch_id } = await errand.delegate(
    { agent, tasks: tasksOf('Hang', length), concurrency: length },
    { detach: true },
  );
  await until(() => lab.requests('Hang').length === earlier + length);
  return { batch_id, requests: lab.requests('Hang').slice(earlier) };
}

function tasksOf(word, length) {
  return Array.from({ length }, () => ({ goal: `${word} me` }));
}
