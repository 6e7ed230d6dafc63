import { statSync } from 'node:fs';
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
    for (const runner of openRunners(this.#store.db)) {
      const { keeper, process } = runner;
      if (process && isAlive(process)) {
        if (keeper && this.#silenceOf(runner, now) >= FROZEN_MS) signalProcess(process, 'SIGKILL');
      } else if (keeper ? !isAlive(keeper) : process) {
        await this.#bury(runner);
      }
    }
  }

  #silenceOf({ id, process }: RunnerRow, now: number): number {
    const log = statSync(runnerLog(this.#store.home, id), { throwIfNoEntry: false });
    if (!log) return 0;
    const beat = `${process?.pid} ${log.mtimeMs}`;
    const seen = this.#heartbeats.get(id);
    if (seen?.beat === beat) return now - seen.since;
    this.#heartbeats.set(id, { beat, since: now });
    return 0;
  }

  async #bury(runner: RunnerRow): Promise<void> {
    const store = this.#store;
    const { db } = store;
    const tasksOfRunner = () => liveTasks(db, 'runner_id = ?', runner.id);
    const tasks = tasksOfRunner();
    await endProcessesOf(db, tasks);
    const cause = runner.keeper
      ? `its runner is gone, as after a reboot (its log is ${runnerLog(store.home, runner.id)})`
      : 'the program that it ran in has ended';
    await store.write(
      () => {
        for (const task of tasksOfRunner().reverse()) endLostTask(db, task, cause);
        closeIdleRunner(db, runner.id, Date.now());
      },
      { durable: tasks.length > 0, ring: tasks.length > 0 },
    );
    await Promise.allSettled(tasks.map((task) => removeScratch(task.id)));
  }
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
