/** A gap longer than this between two readings means that the machine slept or this process was suspended. */
const LONGEST_WAKING_GAP_MS = 1500;

/** Time that passes only while this process is awake. It must be read several times a second. */
export class WakingClock {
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
    if (!this.#isPaused && gap > 0 && gap <= LONGEST_WAKING_GAP_MS) this.#elapsed += gap;
    return this.#elapsed;
  }

  setPaused(isPaused: boolean): void {
    this.now();
    this.#isPaused = isPaused;
  }
}
