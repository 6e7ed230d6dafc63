import { DeadRunnerCleaner } from '../recovery/dead-runners.ts';
import { reportFault } from '../recovery/runner-health.ts';
import { type Fault, faultOf } from '../store/database.ts';
import type { Store } from '../store/store.ts';
import { LOCK_TIMEOUT_MS } from '../store/write-queue.ts';

const CHECK_EVERY_MS = 1000;

/**
 * Watches for outside causes that keep a runner's tasks from running: other runners that are dead or frozen and still
 * hold slots, and a store that cannot be used, as on a full disk. It posts such a fault where waiting callers see it.
 */
export class BlockageMonitor {
  readonly #store: Store;
  readonly #runnerId: string;
  readonly #deadRunners: DeadRunnerCleaner;
  #timer: NodeJS.Timeout | undefined;
  #cleaning: Promise<unknown> | undefined;
  #posted: Fault | undefined;
  #readError: unknown;

  constructor(store: Store, runnerId: string) {
    this.#store = store;
    this.#runnerId = runnerId;
    this.#deadRunners = new DeadRunnerCleaner(store);
  }

  /** Other runners are checked only while this runner has queued tasks, or cannot write: a frozen runner may hold the lock. */
  start(hasQueued: () => boolean): void {
    this.#post(undefined);
    this.#timer = setInterval(() => {
      const fault = this.#lastingFault();
      if (fault !== this.#posted) this.#post(fault);
      if (!hasQueued() && !this.#store.stall()) return;
      this.#cleaning = this.#deadRunners.cleanUp().catch((error) => fault ?? logError(error));
    }, CHECK_EVERY_MS).unref();
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    if (this.#posted) this.#post(undefined);
    await this.#cleaning;
  }

  /** Called after each pass of the runner over its queue, with the error if the pass failed. */
  passEnded(error?: unknown): void {
    if (error && !this.#readError) logError(error);
    this.#readError = error;
  }

  #lastingFault(): Fault | undefined {
    const stall = this.#store.stall();
    if (!stall) return faultOf(this.#readError);
    const fault = faultOf(stall.error);
    return fault === 'locked' && stall.ms < LOCK_TIMEOUT_MS ? undefined : fault;
  }

  #post(fault: Fault | undefined): void {
    this.#posted = fault;
    reportFault(this.#store.home, this.#runnerId, fault);
  }
}

export function logError(error: unknown): void {
  console.error('errand runner:', error);
}
