import { WakingClock } from '../core/clock.ts';
import type { Ending } from '../core/outcome.ts';
import { ownIdentity } from '../processes/identity.ts';
import { endProcessesOf } from '../recovery/lost-runners.ts';
import { type Control, controlsFor } from '../store/controls.ts';
import { claimRunner, forgiveCrashes } from '../store/runners.ts';
import { findTask, liveTasks, recordOf, type TaskRow } from '../store/task-rows.ts';
import { beginAttempt, endTask } from '../store/transitions.ts';
import { Attempt } from './attempt/attempt.ts';
import { Budgets } from './budgets.ts';
import type { Host, RunnerOptions } from './host.ts';
import { Lookout } from './lookout.ts';
import { RunnerQueue } from './queue.ts';
import { Snapshots } from './snapshots.ts';

const TICK_MS = 200;
const MOST_CRASHES = 3;

/** Supervises the tasks that the store records for one runner id, from the queue to their outcomes. */
export class Runner {
  readonly #host: Host;
  readonly #queue: RunnerQueue;
  readonly #lookout: Lookout;
  readonly #attempts = new Map<string, Attempt>();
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
    this.#queue = new RunnerQueue(store.db, id);
    this.#lookout = new Lookout(store, id);
    this.#host = {
      ...options,
      // An agent that waits for the store is not silent.
      clock: new WakingClock(() => performance.now() - store.stalledMs()),
      snapshots: new Snapshots(),
      budgets: new Budgets(store.db, (account, ending) => {
        for (const [taskId, attempt] of this.#attempts) {
          if (this.#host.budgets.isUnder(taskId, account)) attempt.end(ending);
        }
      }),
      stepFinished: () => this.#forgiveCrashes(),
    };
  }

  get isIdle(): boolean {
    return this.#queue.isEmpty && !this.#passes;
  }

  /** For one waiter at a time. */
  async untilIdle(): Promise<void> {
    if (this.isIdle) return;
    await new Promise<void>((resolve) => {
      this.#becameIdle = resolve;
    });
  }

  /** Takes the id over, with whatever an earlier process left running under it. False if the runner has closed. */
  async start(): Promise<boolean> {
    const { store, id } = this.#host;
    this.#lookout.start(() => this.#queue.hasQueued);
    const crashes = await store.write(() => claimRunner(store.db, id, ownIdentity()), { patient: true });
    if (crashes === undefined) return false;
    this.#crashes = crashes;
    await this.#recover();
    this.#stopListening = store.changes.listen(() => this.#wake());
    this.#wake();
    return true;
  }

  /** For when its tasks have ended. Their attempts may still be tidying up; afterwards nothing touches the store. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#stopListening();
    await this.#passes;
    for (const attempt of this.#attempts.values()) attempt.end({ reason: 'stopped', error: 'its runner was closed' });
    await Promise.all([...this.#runs, this.#lookout.stop()]);
    clearInterval(this.#ticker);
  }

  async #recover(): Promise<void> {
    const { store, id } = this.#host;
    const orphans = liveTasks(store.db, "runner_id = ? AND status = 'running'", id);
    // A crash that interrupted nothing must not count against later tasks.
    if (orphans.length === 0) return this.#forgiveCrashes();
    await endProcessesOf(store.db, orphans);
    const recovered = await store.write(
      () => orphans.flatMap((task) => beginAttempt(store.db, task.id, 'recover', Date.now()) ?? []),
      { patient: true },
    );
    const error = `its runner crashed ${MOST_CRASHES} times with no step finished in between; \`errand resume\` continues it`;
    const giveUp: Ending | undefined = this.#crashes >= MOST_CRASHES ? { reason: 'runner_lost', error } : undefined;
    for (const task of recovered) {
      const attempt = this.#launch(task, true);
      if (giveUp) attempt.end(giveUp);
    }
  }

  /** Runs one pass at a time, and one more if anything happened meanwhile. */
  #wake(): void {
    if (this.#isClosed) return;
    this.#passAgain = true;
    this.#passes ??= (async () => {
      while (this.#passAgain) {
        this.#passAgain = false;
        // The bell polls, so a pass that the machine made fail is soon tried again.
        this.#lookout.passEnded(await this.#pass().catch((error: unknown) => error));
      }
      this.#passes = undefined;
      this.#tickWhileBusy();
    })();
  }

  async #pass(): Promise<void> {
    const { store, id } = this.#host;
    // Controls first: a task is stored before any control for it, so the refresh then knows them all.
    const controls = controlsFor(store.db, id, this.#lastControl);
    this.#queue.refresh();
    this.#lastControl = controls.at(-1)?.seq ?? this.#lastControl;
    await Promise.all(controls.map((control) => this.#obey(control)));
    if (!this.#queue.hasQueued) return;
    const started = await store.write(() => this.#queue.admit(Date.now()), { patient: true });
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
    if (!this.#queue.isQueued(taskId)) return;
    if (kind === 'steer') {
      this.#earlySteers.set(taskId, [...(this.#earlySteers.get(taskId) ?? []), control]);
      return;
    }

    const { store } = this.#host;
    this.#queue.remove(taskId);
    this.#earlySteers.delete(taskId);
    await store.write(
      () => {
        const task = findTask(store.db, taskId);
        if (task) endTask(store.db, task, { reason: 'stopped', error: text }, recordOf(store.db, task), Date.now());
      },
      { durable: true, notify: true, patient: true },
    );
  }

  #launch(task: TaskRow, recovering: boolean): Attempt {
    const attempt = new Attempt(this.#host, task, recovering);
    this.#queue.markRunning(task);
    this.#attempts.set(task.id, attempt);
    for (const steer of this.#earlySteers.get(task.id) ?? []) attempt.obey(steer);
    this.#earlySteers.delete(task.id);
    this.#tickWhileBusy();

    const run = attempt.run().then((requeued) => {
      this.#attempts.delete(task.id);
      if (requeued) {
        this.#queue.markQueued(requeued);
        for (const control of attempt.unheeded()) void this.#obey(control);
      } else {
        this.#queue.remove(task.id);
        this.#forgiveCrashes();
      }
      this.#wake();
    }, crash);
    this.#runs.add(run);
    void run.then(() => this.#runs.delete(run));
    return attempt;
  }

  /** The ticker is also what keeps the process alive, so an idle runner in a library's process lets that exit. */
  #tickWhileBusy(): void {
    if (!this.#queue.isEmpty) {
      this.#ticker ??= setInterval(() => this.#tick(), TICK_MS);
      return;
    }
    clearInterval(this.#ticker);
    this.#ticker = undefined;
    this.#host.budgets.clear();
    this.#host.snapshots.clear();
    this.#becameIdle();
  }

  #tick(): void {
    const held = this.#queue.heldByQuota((taskId) => this.#attempts.get(taskId)?.isWaiting ?? false);
    for (const [taskId, attempt] of this.#attempts) attempt.tick(this.#attempts.size, held.has(taskId));
  }

  #forgiveCrashes(): void {
    if (this.#crashes === 0) return;
    this.#crashes = 0;
    const { store, id } = this.#host;
    void store.write(() => forgiveCrashes(store.db, id), { patient: true });
  }
}

/** A task whose attempt cannot begin, or cannot store its outcome, would stay `running`. A crash is recovered from. */
function crash(error: unknown): void {
  process.nextTick(() => {
    throw error;
  });
}
