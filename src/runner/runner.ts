import { AwakeTimeClock } from '../core/clock.ts';
import type { Ending } from '../core/outcome.ts';
import { ownIdentity } from '../processes/identity.ts';
import { endProcessesOf } from '../recovery/dead-runners.ts';
import { type Control, controlsFor } from '../store/controls.ts';
import { claimRunner, resetCrashCount } from '../store/runners.ts';
import { findTask, recordOf, runningTasksOfRunner, type TaskRow } from '../store/tasks.ts';
import { beginAttempt, endTask } from '../store/transitions.ts';
import { AttemptExecutor } from './attempt/executor.ts';
import { BaselineRuns } from './baselines.ts';
import { BlockageMonitor } from './blockages.ts';
import { BudgetTracker } from './budgets.ts';
import { TaskScheduler } from './scheduler.ts';
import type { RunnerOptions, RunnerServices } from './services.ts';
import { SnapshotCache } from './services.ts';

const TICK_MS = 200;
/** Crashes in a row, with no tool call or task finished in between, after which the running tasks are given up. */
const MOST_CRASHES = 3;

/**
 * Runs the tasks that the store holds for one runner id. Whenever the store changes, it makes a pass: it obeys new stops
 * and steers, and gives each queued task that may start to an `AttemptExecutor`.
 */
export class Runner {
  readonly #services: RunnerServices;
  readonly #scheduler: TaskScheduler;
  readonly #blockages: BlockageMonitor;
  readonly #attempts = new Map<string, AttemptExecutor>();
  readonly #runs = new Set<Promise<unknown>>();
  /** Steers for tasks that are still queued. */
  readonly #earlySteers = new Map<string, Control[]>();
  #lastControl = 0;
  #crashes = 0;
  #passes: Promise<void> | undefined;
  #passAgain = false;
  #isClosed = false;
  #ticker: NodeJS.Timeout | undefined;
  #stopListening = () => {};
  #becameIdle = () => {};

  constructor(options: RunnerOptions) {
    const { store, id } = options;
    this.#scheduler = new TaskScheduler(store.db, id);
    this.#blockages = new BlockageMonitor(store, id);
    this.#services = {
      ...options,
      // Time in which the store cannot be written does not count, since an agent that waits for the store is not silent.
      clock: new AwakeTimeClock(() => performance.now() - store.stalledMs()),
      snapshots: new SnapshotCache(),
      baselines: new BaselineRuns(),
      budgets: new BudgetTracker(store.db, (budget, ending) => {
        for (const [taskId, attempt] of this.#attempts) {
          if (this.#services.budgets.isUnder(taskId, budget)) attempt.interrupt(ending);
        }
      }),
      onToolCallFinished: () => this.#forgiveCrashes(),
    };
  }

  get isIdle(): boolean {
    return this.#scheduler.isEmpty && !this.#passes;
  }

  /** Only one caller may wait at a time. */
  async untilIdle(): Promise<void> {
    if (this.isIdle) return;
    await new Promise<void>((resolve) => {
      this.#becameIdle = resolve;
    });
  }

  /** Claims the runner id, and recovers the tasks that a crashed process left running under it. False if the id is closed. */
  async start(): Promise<boolean> {
    const { store, id } = this.#services;
    this.#blockages.start(() => this.#scheduler.hasQueued);
    const crashes = await store.write(() => claimRunner(store.db, id, ownIdentity()), { retryForever: true });
    if (crashes === undefined) return false;
    this.#crashes = crashes;
    await this.#recover();
    this.#stopListening = store.changes.listen(() => this.#wake());
    this.#wake();
    return true;
  }

  /** Call this once the tasks have ended. It waits for their attempts to clean up, after which nothing touches the store. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#stopListening();
    await this.#passes;
    for (const attempt of this.#attempts.values())
      attempt.interrupt({ reason: 'stopped', error: 'its runner was closed' });
    await Promise.all([...this.#runs, this.#blockages.stop()]);
    clearInterval(this.#ticker);
  }

  async #recover(): Promise<void> {
    const { store, id } = this.#services;
    const interrupted = runningTasksOfRunner(store.db, id);
    // A crash that interrupted nothing must not count against later tasks.
    if (interrupted.length === 0) return this.#forgiveCrashes();
    await endProcessesOf(store, interrupted);
    const recovered = await store.write(
      () => interrupted.flatMap((task) => beginAttempt(store.db, task.id, 'recover', Date.now()) ?? []),
      { retryForever: true },
    );
    const error = `its runner crashed ${MOST_CRASHES} times with no step finished in between; \`errand resume\` continues it`;
    const giveUp: Ending | undefined = this.#crashes >= MOST_CRASHES ? { reason: 'runner_lost', error } : undefined;
    for (const task of recovered) {
      const attempt = this.#launch(task, true);
      if (giveUp) attempt.interrupt(giveUp);
    }
  }

  /** Runs one pass at a time, and one more if anything happened meanwhile. */
  #wake(): void {
    if (this.#isClosed) return;
    this.#passAgain = true;
    this.#passes ??= (async () => {
      while (this.#passAgain) {
        this.#passAgain = false;
        // The store's notifier also polls, so a pass that failed, as on a full disk, is soon tried again.
        this.#blockages.passEnded(await this.#pass().catch((error: unknown) => error));
      }
      this.#passes = undefined;
      this.#tickWhileBusy();
    })();
  }

  async #pass(): Promise<void> {
    const { store, id } = this.#services;
    // Controls are read first. A task is stored before any control for it, so the refresh then finds every such task.
    const controls = controlsFor(store.db, id, this.#lastControl);
    this.#scheduler.refresh();
    this.#lastControl = controls.at(-1)?.seq ?? this.#lastControl;
    await Promise.all(controls.map((control) => this.#obey(control)));
    if (!this.#scheduler.hasQueued) return;
    const started = await store.write(() => this.#scheduler.admit(Date.now()), { retryForever: true });
    try {
      for (const task of started) this.#launch(task, false);
    } catch (error) {
      crash(error);
    }
  }

  async #obey(control: Control): Promise<void> {
    const { task_id: taskId, kind, text } = control;
    const attempt = this.#attempts.get(taskId);
    if (attempt) return attempt.obey(control);
    if (!this.#scheduler.isQueued(taskId)) return;
    if (kind === 'steer') {
      this.#earlySteers.set(taskId, [...(this.#earlySteers.get(taskId) ?? []), control]);
      return;
    }

    const { store } = this.#services;
    this.#scheduler.remove(taskId);
    this.#earlySteers.delete(taskId);
    await store.write(
      () => {
        const task = findTask(store.db, taskId);
        if (task) endTask(store.db, task, { reason: 'stopped', error: text }, recordOf(store.db, task), Date.now());
      },
      { durable: true, notify: true, retryForever: true },
    );
  }

  #launch(task: TaskRow, isRecovering: boolean): AttemptExecutor {
    const attempt = new AttemptExecutor(this.#services, task, isRecovering);
    this.#scheduler.markRunning(task);
    this.#attempts.set(task.id, attempt);
    for (const steer of this.#earlySteers.get(task.id) ?? []) attempt.obey(steer);
    this.#earlySteers.delete(task.id);
    this.#tickWhileBusy();

    const run = attempt.run().then((requeued) => {
      this.#attempts.delete(task.id);
      if (requeued) {
        this.#scheduler.markQueued(requeued);
        for (const control of attempt.unusedControls()) void this.#obey(control);
      } else {
        this.#scheduler.remove(task.id);
        this.#forgiveCrashes();
      }
      this.#wake();
    }, crash);
    this.#runs.add(run);
    void run.then(() => this.#runs.delete(run));
    return attempt;
  }

  /** The ticker also keeps the process alive, so it is stopped when idle to let a program that uses the library exit. */
  #tickWhileBusy(): void {
    if (!this.#scheduler.isEmpty) {
      this.#ticker ??= setInterval(() => this.#tick(), TICK_MS);
      return;
    }
    clearInterval(this.#ticker);
    this.#ticker = undefined;
    this.#services.budgets.clear();
    this.#services.snapshots.clear();
    this.#services.baselines.clear();
    this.#becameIdle();
  }

  #tick(): void {
    const asking = [...this.#attempts].flatMap(([taskId, attempt]) => (attempt.isAwaitingApproval ? taskId : []));
    const held = this.#scheduler.heldTasks((taskId) => this.#attempts.get(taskId)?.isWaiting ?? false, new Set(asking));
    for (const [taskId, attempt] of this.#attempts) attempt.tick(this.#attempts.size, held.has(taskId));
  }

  #forgiveCrashes(): void {
    if (this.#crashes === 0) return;
    this.#crashes = 0;
    const { store, id } = this.#services;
    void store.write(() => resetCrashCount(store.db, id), { retryForever: true });
  }
}

/**
 * If an attempt cannot begin or cannot store its outcome, its task would stay `running` for ever. Crashing is better,
 * because the keeper then starts a new runner, which recovers the task.
 */
function crash(error: unknown): void {
  process.nextTick(() => {
    throw error;
  });
}
