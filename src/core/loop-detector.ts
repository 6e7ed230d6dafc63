const WARN_AT = 4;
export const LOOP_LIMIT = 8;
/** The longest cycle of calls that is recognised as a loop. */
const REMEMBERED_CALLS = 6;

/** Notices an agent that repeats a call, or a short cycle of calls, and learns nothing new. */
export class LoopDetector {
  /** For each remembered call, oldest first: how often it has come since the last call that was new. */
  readonly #repeats = new Map<number, number>();
  #warned = false;

  /** `call` is the tool's name and input. */
  see(call: string, result: string): 'warn' | 'end' | undefined {
    const signature = hash(gistOf(result), hash(call));
    if (!this.#repeats.has(signature)) this.#forget();
    const repeats = (this.#repeats.get(signature) ?? 0) + 1;
    this.#repeats.set(signature, repeats);
    if (repeats >= LOOP_LIMIT) return 'end';
    if (repeats < WARN_AT || this.#warned) return undefined;
    this.#warned = true;
    return 'warn';
  }

  #forget(): void {
    this.#warned = false;
    for (const signature of this.#repeats.keys()) {
      if (this.#repeats.size >= REMEMBERED_CALLS) this.#repeats.delete(signature);
      else this.#repeats.set(signature, 0);
    }
  }
}

/** Removes ids and times from the result of a delegation, because they differ even when the answer is the same. */
function gistOf(result: string): string {
  const isOutcome = result.startsWith('{"counts":') && !/"(running|queued)"/.test(result);
  return isOutcome ? result.replace(/"(\w+_id|\w+_seconds|input|output|cost_usd)":("\w+"|[\d.]+)/g, '') : result;
}

/** FNV-1a, so that a thousand running tasks need not each keep their last results in memory. */
function hash(text: string, seed = 0x811c9dc5): number {
  let value = seed;
  for (let index = 0; index < text.length; index++) value = Math.imul(value ^ text.charCodeAt(index), 0x01000193);
  return value;
}
