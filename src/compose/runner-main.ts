import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../core/errors.ts';
import type { ProcessIdentity } from '../core/processes.ts';
import { isAlive } from '../processes/identity.ts';
import { restoreKeptVariables } from '../processes/keeper.ts';
import { endProcessesOf } from '../recovery/dead-runners.ts';
import { recordHeartbeat } from '../recovery/runner-health.ts';
import { logError } from '../runner/blockages.ts';
import type { Runner } from '../runner/runner.ts';
import { closeIdleRunner, openRunners } from '../store/runners.ts';
import { openStore, type Store } from '../store/store.ts';
import { liveTasksOfRunner } from '../store/tasks.ts';
import { assembleRunner } from './assemble-runner.ts';
import { DRIVERS } from './drivers.ts';
import { startPeriodicPruning } from './garbage-collection.ts';
import { NotifierLauncher } from './notify/launcher.ts';
import { tuneV8 } from './runner-tuning.ts';

// The program of a detached runner, which `RunnerProcessLauncher` starts as `runner.js HOME RUNNER_ID ENTRY_POINT_PROCESS`.
// The runner's keeper starts the program again unless it exits with 0.

const IDLE_POLL_MS = 250;
const HEARTBEAT_MS = 1000;
/** How long an idle runner waits for more tasks from an entry point that is still alive. */
const MAX_IDLE_MS = 5 * 60_000;

const [home = '', id = '', entryPointJson = ''] = process.argv.slice(2);
const entryPointProcess: ProcessIdentity = JSON.parse(entryPointJson);
restoreKeptVariables();
tuneV8();

void main().then(() => process.exit(0), crash);

async function main(): Promise<void> {
  const homeExists = recordHeartbeat(home, id);
  if (!homeExists) return;
  const { env } = process;
  const store = await openStore(home, env);
  const runner = assembleRunner({ id, store, env, drivers: DRIVERS });
  // stderr is the runner's log file. A write to it fails on a full disk, which is no reason to crash.
  process.stderr.on('error', () => {});
  // One task's stray rejection is no reason to interrupt all the other tasks.
  process.on('unhandledRejection', logError);
  const heartbeat = setInterval(onHeartbeat, HEARTBEAT_MS, store, runner);
  const notifier = new NotifierLauncher(store, env, id).listen();
  if (await runner.start()) await runUntilUnneeded(runner, store);
  clearInterval(heartbeat);
  await runner.close();
  await notifier.close();
  await store.close();
}

function crash(error: unknown): never {
  logError(error);
  process.exit(1);
}

/** Resolves once the runner has no tasks, expects no more, and is recorded as closed. */
async function runUntilUnneeded(runner: Runner, store: Store): Promise<void> {
  const { db } = store;
  const finishPruning = startPeriodicPruning(store, process.env);
  for (let idleMs = 0; ; idleMs = runner.isIdle ? idleMs + IDLE_POLL_MS : 0) {
    await runner.untilIdle();
    await sleep(IDLE_POLL_MS);
    if (!runner.isIdle) continue;
    const isReleased = openRunners(db).some((row) => row.id === id && row.released);
    const expectsMoreTasks = !isReleased && idleMs < MAX_IDLE_MS && isAlive(entryPointProcess);
    if (expectsMoreTasks) continue;
    if (await store.write(() => closeIdleRunner(db, id, Date.now()), { retryForever: true })) break;
  }
  await finishPruning();
}

/** Shows other processes that the runner is not frozen, and exits if the store has become unusable for good. */
function onHeartbeat(store: Store, runner: Runner): void {
  const homeExists = recordHeartbeat(home, id);
  if (!homeExists) void endTasksAndExit(store);

  const writeError = store.stall()?.error;
  if (!writeError) return;
  // A newer errand has migrated the store. After the crash, the keeper starts that build, which takes over the tasks.
  if (codeOf(writeError) === 'store_too_new') crash(writeError);
  // Nobody needs this runner, but it cannot write that it has closed. The next process to find it gone closes it.
  if (runner.isIdle && !isAlive(entryPointProcess) && !hasLiveTasks(store)) process.exit(0);
}

function hasLiveTasks({ db }: Store): boolean {
  try {
    return liveTasksOfRunner(db, id).length > 0;
  } catch {
    return false;
  }
}

/** Once errand's home has been deleted, nobody can fetch an outcome or stop a task, so no task may keep running. */
async function endTasksAndExit(store: Store): Promise<void> {
  try {
    await endProcessesOf(store, liveTasksOfRunner(store.db, id));
  } finally {
    process.exit(0);
  }
}
