const WARN_AT = 4;
export const LOOP_LIMIT = 8;
/** The longest cycle of calls that is recognised as a loop. */
const REMEMBERED_CALLS = 6;

/** Notices an agent that repeats a call, or a short cycle of calls, and learns nothing new. */
export class LoopDetector {
  /** Oldest first: how often each call has come since the last one that was new. */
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

/** errand's own replies differ in their ids and times, even when an ended task says just what the last one said. */
function gistOf(result: string): string {
  const isOutcome = result.startsWith('{"counts":') && !/"(running|queued)"/.test(result);
  return isOutcome ? result.replace(/"(\w+_id|\w+_seconds|input|output|cost_usd)":("\w+"|[\d.]+)/g, '') : result;
}

/** FNV-1a, so that a thousand tasks need not each keep their last results. */
function hash(text: string, seed = 0x811c9dc5): number {
  let value = seed;
  for (let index = 0; index < text.length; index++) value = Math.imul(value ^ text.charCodeAt(index), 0x01000193);
  return value;
}
