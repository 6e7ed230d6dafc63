/** A gap longer than this between two readings means that the machine slept or this process was suspended. */
const LONGEST_AWAKE_GAP_MS = 1500;

/**
 * A clock that stands still while the machine sleeps, so that a closed laptop times no task out. It must be read
 * several times a second, or it takes the gap between two readings for sleep.
 */
export class AwakeTimeClock {
  readonly #source: () => number;
  #last: number;
  #elapsed = 0;
  #isPaused = false;

  constructor(source: () => number) {
    this.#source = source;
    this.#last = source();
  }

  now(): number {
    const reading = this.#source();
    const gap = reading - this.#last;
    this.#last = reading;
    if (!this.#isPaused && gap > 0 && gap <= LONGEST_AWAKE_GAP_MS) this.#elapsed += gap;
    return this.#elapsed;
  }

  setPaused(isPaused: boolean): void {
    this.now();
    this.#isPaused = isPaused;
  }
}

/** The longest delay that a timer can hold, about 25 days. A timer with a longer delay fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** File times come from a coarser clock than the process's, so a file can seem this much older than it is. */
export const FILE_CLOCK_LAG_MS = 20;
