/** No host's timeout is this short, so the call was given up for another reason. */
const SHORTEST_TIMEOUT_MS = 400;

/** One call given up may have been a person pressing Esc, so it shortens only this many waits. */
const CAUTIOUS_WAITS = 10;

/** Learns a host's real timeout from the calls that it gives up, since no host tells. */
export class Patience {
  #gaveUpAfterMs = Number.POSITIVE_INFINITY;
  #gaveUpAt = Number.NEGATIVE_INFINITY;
  #shortWaitsLeft = 0;

  gaveUp(startedAt: number, now: number): void {
    const ms = now - startedAt;
    // One key press cancels every call in flight, so those count as one.
    if (ms < SHORTEST_TIMEOUT_MS || startedAt < this.#gaveUpAt) return;
    this.#gaveUpAt = now;
    const sameAgain = Math.abs(ms - this.#gaveUpAfterMs) < ms / 4;
    this.#gaveUpAfterMs = ms;
    this.#shortWaitsLeft = sameAgain ? Number.POSITIVE_INFINITY : CAUTIOUS_WAITS;
  }

  /** How long the next wait may be, given the longest that the host is believed to bear. */
  nextWait(longestMs: number): number {
    if (this.#shortWaitsLeft === 0) return longestMs;
    this.#shortWaitsLeft--;
    return Math.min(longestMs, this.#gaveUpAfterMs / 2);
  }
}
