import { existsSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../core/errors.ts';
import type { ProcessIdentity } from '../core/processes.ts';
import { isAlive } from '../processes/identity.ts';
import { restoreKeptVariables } from '../processes/keeper.ts';
import { endProcessesOf } from '../recovery/lost-runners.ts';
import type { Runner } from '../runner/runner.ts';
import { claimDailyPrune } from '../store/prune.ts';
import { closeIdleRunner, openRunners, runnerLog } from '../store/runners.ts';
import { openStore, type Store } from '../store/store.ts';
import { liveTasks } from '../store/task-rows.ts';
import { assembleRunner } from './assemble-runner.ts';
import { DRIVERS } from './drivers.ts';
import { collectGarbage } from './garbage.ts';

const LOOK_EVERY_MS = 250;
/** How long it stays warm for a front door that sends nothing. */
const LONGEST_IDLE_MS = 5 * 60_000;

// The detached runner: `runner.js HOME ID FRONT_DOOR`. Its keeper starts it again unless it exits 0.
const [home = '', id = '', frontDoorJson = ''] = process.argv.slice(2);
const frontDoor: ProcessIdentity = JSON.parse(frontDoorJson);
restoreKeptVariables();

void main().then(() => process.exit(0), crash);

async function main(): Promise<void> {
  if (!beat()) return;
  const { env } = process;
  const store = await openStore(home, env);
  const runner = assembleRunner({ id, store, env, drivers: DRIVERS });
  // One task's stray rejection is no reason to interrupt all the others.
  process.on('unhandledRejection', (error) => console.error('errand runner:', error));
  const heartbeat = setInterval(() => beat() || void abandon(store), 1000);
  if (await runner.start()) await serve(runner, store);
  clearInterval(heartbeat);
  await runner.close();
  await store.close();
}

function crash(error: unknown): never {
  console.error('errand runner:', error);
  process.exit(1);
}

/** Until it has no work and can expect none. */
async function serve(runner: Runner, store: Store): Promise<void> {
  const { db } = store;
  for (let idleMs = 0; ; idleMs = runner.isIdle ? idleMs + LOOK_EVERY_MS : 0) {
    await sleep(LOOK_EVERY_MS);
    if (!runner.isIdle) continue;
    const released = openRunners(db).some((row) => row.id === id && row.released);
    if (!released && idleMs < LONGEST_IDLE_MS && isAlive(frontDoor)) continue;
    if (await store.write(() => closeIdleRunner(db, id, Date.now()), { patient: true })) break;
  }
  try {
    if (await store.write(() => claimDailyPrune(db, Date.now()))) await collectGarbage(store);
  } catch (error) {
    console.error('errand runner: could not prune the store:', error);
  }
}

/** Shows that this process is not frozen. False once errand's home has been deleted. */
function beat(): boolean {
  try {
    const now = new Date();
    utimesSync(runnerLog(home, id), now, now);
    return true;
  } catch (error) {
    return codeOf(error) !== 'ENOENT' || existsSync(join(home, 'store.db'));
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
