// The measurement behind the section `cluster`. It needs the lab's network, so it is a process of its own, which prints JSON.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { createErrand } from '../dist/index.js';
import { FARM, openLab, SHOP } from '../test/cluster/lab/lab.ts';
import { SDK } from '../test/cluster/lab/programs.ts';
import { percentile, timed } from './lib/stage.ts';

const BATCH = 100;
const AT_ONCE = 50;
const ROUNDS = 3;
const BARE_QUEUE = 'bare';
const MS_PER_TICK = 10;

const lab = await openLab();
lab.script.Answer = 'Done.';
try {
  const [caller, ...workers] = await Promise.all([lab.caller(), startWorkers('east'), startWorkers('west')]);
  const errand = createErrand({ cwd: caller.folder('Shop'), env: caller.env });
  try {
    const batches = { bare: bareBatch, errand: (length) => errandBatch(errand, length) };
    console.log(JSON.stringify({ batch: BATCH, atOnce: AT_ONCE, ...(await compare(batches, workers)) }));
  } finally {
    await errand.close();
  }
} finally {
  await lab.close();
}

/** A machine with a worker of each kind. */
async function startWorkers(name) {
  const machine = await lab.machine(name, { projects: { Shop: SHOP } });
  await machine.serve(...FARM, '--slots', String(AT_ONCE / 2));
  const address = `${machine.host.temporalIp}:${lab.temporal.port}`;
  const bare = machine.start([SDK, address, BARE_QUEUE], {
    cli: join(import.meta.dirname, 'peers/temporal-worker.js'),
  });
  await Promise.race([once(bare.child.stdout, 'data'), bare.done.then(({ stderr }) => assert.fail(stderr))]);
  return machine;
}

async function bareBatch(length) {
  let left = length;
  const oneAfterAnother = async () => {
    while (left-- > 0) {
      const options = { workflowId: randomUUID(), taskQueue: BARE_QUEUE, args: ['Answer me'] };
      assert.equal(await lab.temporal.client.workflow.execute('bare', options), 'Done.');
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, oneAfterAnother));
}

async function errandBatch(errand, length) {
  const tasks = Array.from({ length }, () => ({ goal: 'Answer me' }));
  const { results } = await errand.delegate({ agent: 'farm', tasks, concurrency: AT_ONCE });
  assert.deepEqual(new Set(results.map(({ summary }) => summary)), new Set(['Done.']));
}

/** The two kinds take turns, after a batch that is not counted. Each figure is a median, in milliseconds a task. */
async function compare(batches, workers) {
  const samples = { bare: [], errand: [] };
  for (const batch of Object.values(batches)) await batch(AT_ONCE);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [kind, batch] of Object.entries(batches)) {
      const before = cpuMs(workers);
      const time = await timed(() => batch(BATCH));
      const cpu = Object.entries(cpuMs(workers)).map(([part, used]) => [part, used - before[part]]);
      samples[kind].push({ time, ...Object.fromEntries(cpu) });
    }
  }
  const mediansOf = (rounds) =>
    Object.fromEntries(
      Object.keys(rounds[0]).map((key) => [
        key,
        percentile(
          rounds.map((round) => round[key] / BATCH),
          50,
        ),
      ]),
    );
  return { bare: mediansOf(samples.bare), errand: mediansOf(samples.errand) };
}

/** The CPU time so far of the lab's live processes, which are told apart by their networks. */
function cpuMs(workers) {
  const networkOf = (pid) => readlinkSync(`/proc/${pid}/ns/net`);
  const ofWorkers = workers.map(({ host }) => networkOf(host.pid));
  const used = { server: 0, workers: 0, caller: 0 };
  for (const pid of readdirSync('/proc').map(Number).filter(Boolean)) {
    try {
      const network = networkOf(pid);
      const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
      const ms = (Number(fields[11]) + Number(fields[12])) * MS_PER_TICK;
      if (pid === lab.temporal.pid) used.server += ms;
      else if (ofWorkers.includes(network)) used.workers += ms;
      else if (network === networkOf('self')) used.caller += ms;
    } catch {
      // The process has ended, or is somebody else's.
    }
  }
  return used;
}
