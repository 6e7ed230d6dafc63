import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { WakingClock } from '../../core/clock.ts';
import type { Ending } from '../../core/outcome.ts';
import { type Reading, Watchdog, type WatchdogLimits } from '../../core/watchdog.ts';

export interface Probes {
  transcriptSize(): Promise<number> | undefined;
  toolCpuMs(): Promise<number>;
}

/** A probe that hangs must not keep a silent task alive. */
const PROBE_PATIENCE_MS = 5000;

/** Runs one attempt's watchdog on the runner's clock, and takes the readings that it asks for. */
export class Guard {
  readonly #clock: WakingClock;
  readonly #origin: number;
  readonly watchdog: Watchdog;
  #probing = false;

  /** `spentMs` is the running time of earlier attempts, which the ceiling counts too. */
  constructor(clock: WakingClock, limits: WatchdogLimits, who: string, spentMs: number) {
    this.#clock = clock;
    this.#origin = clock.now() - spentMs;
    this.watchdog = new Watchdog(limits, who, spentMs);
  }

  now(): number {
    return this.#clock.now() - this.#origin;
  }

  check(probes: Probes, end: (verdict: Ending) => void): void {
    const verdict = this.watchdog.check(this.now());
    if (verdict !== 'probe') {
      if (verdict) end(verdict);
    } else if (!this.#probing) {
      void this.#probe(probes, end);
    }
  }

  async whileWaiting<T>(wait: () => Promise<T>): Promise<T> {
    this.watchdog.waiting(1, this.now());
    try {
      return await wait();
    } finally {
      this.watchdog.waiting(-1, this.now());
    }
  }

  async #probe(probes: Probes, end: (verdict: Ending) => void): Promise<void> {
    this.#probing = true;
    const { progress, toolMayRun } = this.watchdog;
    // After a stall, timers fire before the output that piled up meanwhile is read.
    await nextTurn();
    const [transcriptSize, toolCpuMs] = await Promise.all([
      patiently(probes.transcriptSize()),
      patiently(toolMayRun ? probes.toolCpuMs() : undefined),
    ]);
    const reading: Reading = { transcriptSize, toolCpuMs };
    if (this.watchdog.progress === progress) this.watchdog.read(reading, this.now());
    // Now rather than at the next tick, since the reading may be all that a verdict was waiting for.
    this.check(probes, end);
    this.#probing = false;
  }
}

async function patiently(probe: Promise<number> | undefined): Promise<number | undefined> {
  return probe && Promise.race([probe.catch(() => undefined), sleep(PROBE_PATIENCE_MS, undefined, { ref: false })]);
}
