import { relative } from 'node:path';
import { AwakeTimeClock } from '../core/clock.ts';
import { addNote } from '../core/record.ts';
import { shortId } from '../core/text.ts';
import { isAlive, signalProcess } from '../processes/identity.ts';
import { removeScratch } from '../processes/scratch.ts';
import { endProcesses } from '../processes/sweep.ts';
import type { Database } from '../store/database.ts';
import { filesWrittenBy } from '../store/modified-files.ts';
import { closeIdleRunner, openRunners, processesOf, type RunnerRow, runnerLog } from '../store/runners.ts';
import type { Store } from '../store/store.ts';
import { liveTasksOfRunner, recordOf, type TaskRow } from '../store/tasks.ts';
import { endTask } from '../store/transitions.ts';
import { removeAbandonedCopies } from '../workspace/checks/storage.ts';
import { lastHeartbeat } from './runner-health.ts';

/** A runner whose heartbeat stands still for this long counts as frozen. */
const FROZEN_MS = 60_000;

/**
 * Cleans up after runners that have died or frozen, and so will never finish their tasks. errand has no daemon, so this
 * runs in whichever process reads tasks, or waits for a task or a slot.
 */
export class DeadRunnerCleaner {
  readonly #store: Store;
  readonly #clock: Pick<AwakeTimeClock, 'now'>;
  readonly #heartbeats = new Map<string, { beat: string; since: number }>();
  #inspection: Promise<void> | undefined;

  constructor(store: Store, clock: Pick<AwakeTimeClock, 'now'> = new AwakeTimeClock(() => performance.now())) {
    this.#store = store;
    this.#clock = clock;
  }

  /** Ends the tasks of dead runners, and kills frozen runners so that their keepers replace them. Call it each second. */
  cleanUp(): Promise<void> {
    this.#inspection ??= this.#inspect().finally(() => {
      this.#inspection = undefined;
    });
    return this.#inspection;
  }

  async #inspect(): Promise<void> {
    const now = this.#clock.now();
    const runners = openRunners(this.#store.db);
    for (const id of this.#heartbeats.keys()) if (!runners.some((row) => row.id === id)) this.#heartbeats.delete(id);
    for (const runner of runners) {
      const { keeper, process } = runner;
      const isFrozen = keeper !== null && this.#silenceOf(runner, now) >= FROZEN_MS;
      if (process && isAlive(process)) {
        if (isFrozen) signalProcess(process, 'SIGKILL');
      } else if (keeper && isAlive(keeper)) {
        // The keeper may have been suspended along with its runner, so it is woken. A runner that froze as it started
        // has not recorded its pid, so then only the keeper can be killed.
        signalProcess(keeper, isFrozen ? 'SIGKILL' : 'SIGCONT');
      } else if (keeper || process) {
        await this.#cleanUpAfter(runner);
      }
    }
  }

  /** For how long this detector has seen the same heartbeat from the same process. */
  #silenceOf({ id, process }: RunnerRow, now: number): number {
    const beatAt = lastHeartbeat(this.#store.home, id);
    if (beatAt === undefined) return 0;
    const beat = `${beatAt} ${process && isAlive(process) && process.pid}`;
    const seen = this.#heartbeats.get(id);
    if (seen?.beat === beat) return now - seen.since;
    this.#heartbeats.set(id, { beat, since: now });
    return 0;
  }

  async #cleanUpAfter(runner: RunnerRow): Promise<void> {
    const store = this.#store;
    const { db } = store;
    // Since the row was read, a new process may have claimed the runner, or its entry point may have named a keeper.
    const isUnchanged = () => openRunners(db).some((row) => ownersOf(row) === ownersOf(runner));
    const close = () => {
      if (!isUnchanged()) return [];
      const lost = liveTasksOfRunner(db, runner.id).reverse();
      for (const task of lost) endLostTask(db, task, causeOf(store.home, runner));
      closeIdleRunner(db, runner.id, Date.now());
      return lost;
    };

    const tasks = liveTasksOfRunner(db, runner.id);
    if (!isUnchanged()) return;
    await endProcessesOf(store, tasks);
    // With no task at stake, a store that cannot be written is no reason to fail the command that noticed the runner.
    const lost = await (tasks.length > 0
      ? store.write(close, { durable: true, notify: true })
      : store.write(close, { giveUpEarly: true }).catch(() => []));
    await Promise.allSettled(lost.map((task) => removeScratch(task.id)));
  }
}

function ownersOf({ id, keeper, process }: RunnerRow): string {
  return JSON.stringify([id, keeper, process]);
}

function causeOf(home: string, { id, keeper }: RunnerRow): string {
  if (!keeper) return 'the program that it ran in has ended';
  return `its runner is gone, as after a reboot (its log is ${runnerLog(home, id)})`;
}

/** Ends the processes that these tasks left running when their runner died, also in copies for their checks. */
export async function endProcessesOf({ db, home }: Store, tasks: TaskRow[]): Promise<void> {
  const taskIds = tasks.filter((task) => task.status === 'running').map((task) => task.id);
  if (taskIds.length === 0) return;
  await endProcesses({ taskIds, recorded: processesOf(db, taskIds) });
  await removeAbandonedCopies(home, process.env);
}

function endLostTask(db: Database, task: TaskRow, cause: string): void {
  const record = recordOf(db, task);
  const folder = record.worktree?.folder ?? task.cwd;
  const written = filesWrittenBy(db, task.id).map((path) => relative(folder, path));
  record.filesModified = [...new Set([...record.filesModified, ...written])].sort();
  if (task.status === 'running' && record.toolCalls !== 0) {
    addNote(record.warnings, "files_modified lists only its file tools' writes, because its runner was lost");
  }
  const error = `${cause}; \`errand resume ${shortId(task.id)}\` continues it`;
  endTask(db, task, { reason: 'runner_lost', error }, record, Date.now());
}
