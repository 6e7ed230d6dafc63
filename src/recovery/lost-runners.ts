import { relative } from 'node:path';
import { WakingClock } from '../core/clock.ts';
import { addNote } from '../core/record.ts';
import { shortId } from '../core/text.ts';
import { isAlive, signalProcess } from '../processes/identity.ts';
import { removeScratch } from '../processes/scratch.ts';
import { endProcesses } from '../processes/sweep.ts';
import type { Database } from '../store/database.ts';
import { filesWrittenBy } from '../store/footprints.ts';
import { closeIdleRunner, openRunners, processesOf, type RunnerRow, runnerLog } from '../store/runners.ts';
import type { Store } from '../store/store.ts';
import { liveTasks, recordOf, type TaskRow } from '../store/task-rows.ts';
import { endTask } from '../store/transitions.ts';
import { lastBeat } from './vital-signs.ts';

const FROZEN_MS = 60_000;

/** Notices runners that will never finish their tasks. Whoever waits for a task or a slot makes its rounds. */
export class RunnerPatrol {
  readonly #store: Store;
  readonly #clock: Pick<WakingClock, 'now'>;
  readonly #heartbeats = new Map<string, { beat: string; since: number }>();
  #round: Promise<void> | undefined;

  constructor(store: Store, clock: Pick<WakingClock, 'now'> = new WakingClock(() => performance.now())) {
    this.#store = store;
    this.#clock = clock;
  }

  /** Ends the tasks of dead runners, and kills a frozen one so that its keeper replaces it. Call it each second. */
  round(): Promise<void> {
    this.#round ??= this.#inspect().finally(() => {
      this.#round = undefined;
    });
    return this.#round;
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
        // The keeper may have been stopped along with its runner. A runner that froze as it started has told no pid.
        signalProcess(keeper, isFrozen ? 'SIGKILL' : 'SIGCONT');
      } else if (keeper || process) {
        await this.#bury(runner);
      }
    }
  }

  #silenceOf({ id, process }: RunnerRow, now: number): number {
    const beatAt = lastBeat(this.#store.home, id);
    if (beatAt === undefined) return 0;
    const beat = `${beatAt} ${process && isAlive(process) && process.pid}`;
    const seen = this.#heartbeats.get(id);
    if (seen?.beat === beat) return now - seen.since;
    this.#heartbeats.set(id, { beat, since: now });
    return 0;
  }

  async #bury(runner: RunnerRow): Promise<void> {
    const store = this.#store;
    const { db } = store;
    const tasksOfRunner = () => liveTasks(db, 'runner_id = ?', runner.id);
    // Since its row was read, a new process may have claimed it, or its front door may have named its keeper.
    const isAsSeen = () => openRunners(db).some((row) => holdersOf(row) === holdersOf(runner));
    const close = () => {
      if (!isAsSeen()) return [];
      const lost = tasksOfRunner().reverse();
      for (const task of lost) endLostTask(db, task, causeOf(store.home, runner));
      closeIdleRunner(db, runner.id, Date.now());
      return lost;
    };

    const tasks = tasksOfRunner();
    if (!isAsSeen()) return;
    await endProcessesOf(db, tasks);
    // With no task at stake, a store that cannot be written is no reason to fail whoever came by.
    const lost = await (tasks.length > 0
      ? store.write(close, { durable: true, notify: true })
      : store.write(close, { hasty: true }).catch(() => []));
    await Promise.allSettled(lost.map((task) => removeScratch(task.id)));
  }
}

function holdersOf({ id, keeper, process }: RunnerRow): string {
  return JSON.stringify([id, keeper, process]);
}

function causeOf(home: string, { id, keeper }: RunnerRow): string {
  if (!keeper) return 'the program that it ran in has ended';
  return `its runner is gone, as after a reboot (its log is ${runnerLog(home, id)})`;
}

/** Ends what the running ones among these tasks left behind when their runner died. */
export async function endProcessesOf(db: Database, tasks: TaskRow[]): Promise<void> {
  const taskIds = tasks.filter((task) => task.status === 'running').map((task) => task.id);
  if (taskIds.length === 0) return;
  await endProcesses({ taskIds, recorded: processesOf(db, taskIds) });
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
