import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../core/errors.ts';
import type { ProcessIdentity } from '../core/processes.ts';
import { isAlive } from '../processes/identity.ts';
import { restoreKeptVariables } from '../processes/keeper.ts';
import { endProcessesOf } from '../recovery/lost-runners.ts';
import { beat } from '../recovery/vital-signs.ts';
import { logError } from '../runner/lookout.ts';
import type { Runner } from '../runner/runner.ts';
import { closeIdleRunner, openRunners } from '../store/runners.ts';
import { openStore, type Store } from '../store/store.ts';
import { liveTasks } from '../store/task-rows.ts';
import { assembleRunner } from './assemble-runner.ts';
import { DRIVERS } from './drivers.ts';
import { keepPruned } from './garbage-collection.ts';

const LOOK_EVERY_MS = 250;
/** How long it stays warm for a front door that sends nothing. */
const LONGEST_IDLE_MS = 5 * 60_000;

// The detached runner: `runner.js HOME ID FRONT_DOOR`. Its keeper starts it again unless it exits 0.
const [home = '', id = '', frontDoorJson = ''] = process.argv.slice(2);
const frontDoor: ProcessIdentity = JSON.parse(frontDoorJson);
restoreKeptVariables();

void main().then(() => process.exit(0), crash);

async function main(): Promise<void> {
  if (!beat(home, id)) return;
  const { env } = process;
  const store = await openStore(home, env);
  const runner = assembleRunner({ id, store, env, drivers: DRIVERS });
  // A log on a full disk is no reason to crash.
  process.stderr.on('error', () => {});
  // One task's stray rejection is no reason to interrupt all the others.
  process.on('unhandledRejection', logError);
  const heartbeat = setInterval(pulse, 1000, store, runner);
  if (await runner.start()) await serve(runner, store);
  clearInterval(heartbeat);
  await runner.close();
  await store.close();
}

function crash(error: unknown): never {
  logError(error);
  process.exit(1);
}

/** Until it has no work and can expect none. */
async function serve(runner: Runner, store: Store): Promise<void> {
  const { db } = store;
  const finishPruning = keepPruned(store, process.env);
  for (let idleMs = 0; ; idleMs = runner.isIdle ? idleMs + LOOK_EVERY_MS : 0) {
    await runner.untilIdle();
    await sleep(LOOK_EVERY_MS);
    if (!runner.isIdle) continue;
    const released = openRunners(db).some((row) => row.id === id && row.released);
    if (!released && idleMs < LONGEST_IDLE_MS && isAlive(frontDoor)) continue;
    if (await store.write(() => closeIdleRunner(db, id, Date.now()), { patient: true })) break;
  }
  await finishPruning();
}

function pulse(store: Store, runner: Runner): void {
  if (!beat(home, id)) void abandon(store);
  // The keeper then starts the build that is installed now, which takes the tasks over.
  const blocker = store.stall()?.error;
  if (codeOf(blocker) === 'store_too_new') crash(blocker);
  // It cannot record that it has closed, and whoever next finds it gone will.
  if (blocker && runner.isIdle && !isAlive(frontDoor) && !hasTasks(store)) process.exit(0);
}

function hasTasks({ db }: Store): boolean {
  try {
    return liveTasks(db, 'runner_id = ?', id).length > 0;
  } catch {
    return false;
  }
}

/** Nobody could ever fetch an outcome or stop a task now. */
async function abandon({ db }: Store): Promise<void> {
  try {
    await endProcessesOf(db, liveTasks(db, 'runner_id = ?', id));
  } finally {
    process.exit(0);
  }
}
