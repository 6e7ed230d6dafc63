import { RunnerPatrol } from '../recovery/lost-runners.ts';
import { postFault } from '../recovery/vital-signs.ts';
import { type Fault, faultOf } from '../store/failures.ts';
import type { Store } from '../store/store.ts';
import { LOCK_PATIENCE_MS } from '../store/writer.ts';

const LOOK_EVERY_MS = 1000;

/** Watches for what holds a runner up from outside: other runners that are dead or frozen, and a bad machine. */
export class Lookout {
  readonly #store: Store;
  readonly #runnerId: string;
  readonly #patrol: RunnerPatrol;
  #timer: NodeJS.Timeout | undefined;
  #round: Promise<unknown> | undefined;
  #posted: Fault | undefined;
  #readError: unknown;

  constructor(store: Store, runnerId: string) {
    this.#store = store;
    this.#runnerId = runnerId;
    this.#patrol = new RunnerPatrol(store);
  }

  /** Other runners matter while this one `hasQueued` tasks, or cannot write: a frozen one may hold the store's lock. */
  start(hasQueued: () => boolean): void {
    this.#post(undefined);
    this.#timer = setInterval(() => {
      const fault = this.#lastingFault();
      if (fault !== this.#posted) this.#post(fault);
      if (!hasQueued() && !this.#store.stall()) return;
      this.#round = this.#patrol.round().catch((error) => fault ?? logError(error));
    }, LOOK_EVERY_MS).unref();
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    if (this.#posted) this.#post(undefined);
    await this.#round;
  }

  /** Tells how the runner's last look at its queue went. */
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
