import { RunnerPatrol } from '../recovery/lost-runners.ts';
import { postFault } from '../recovery/vital-signs.ts';
import { type Fault, faultOf } from '../store/failures.ts';
import type { Store } from '../store/store.ts';
import { LOCK_PATIENCE_MS } from '../store/writer.ts';

const CHECK_EVERY_MS = 1000;

/**
 * Watches for outside causes that keep a runner's tasks from running: other runners that are dead or frozen and still
 * hold slots, and a store that cannot be used, as on a full disk. It posts such a fault where waiting callers see it.
 */
export class RunnerHealthMonitor {
  readonly #store: Store;
  readonly #runnerId: string;
  readonly #deadRunners: RunnerPatrol;
  #timer: NodeJS.Timeout | undefined;
  #detecting: Promise<unknown> | undefined;
  #posted: Fault | undefined;
  #readError: unknown;

  constructor(store: Store, runnerId: string) {
    this.#store = store;
    this.#runnerId = runnerId;
    this.#deadRunners = new RunnerPatrol(store);
  }

  /** Other runners are checked only while this runner has queued tasks, or cannot write: a frozen runner may hold the lock. */
  start(hasQueued: () => boolean): void {
    this.#post(undefined);
    this.#timer = setInterval(() => {
      const fault = this.#lastingFault();
      if (fault !== this.#posted) this.#post(fault);
      if (!hasQueued() && !this.#store.stall()) return;
      this.#detecting = this.#deadRunners.detect().catch((error) => fault ?? logError(error));
    }, CHECK_EVERY_MS).unref();
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    if (this.#posted) this.#post(undefined);
    await this.#detecting;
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
    return fault === 'locked' && stall.ms < LOCK_PATIENCE_MS ? undefined : fault;
  }

  #post(fault: Fault | undefined): void {
    this.#posted = fault;
    postFault(this.#store.home, this.#runnerId, fault);
  }
}

export function logError(error: unknown): void {
  console.error('errand runner:', error);
}
