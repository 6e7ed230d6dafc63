import type { ToolEffect } from './events.ts';
import { isRecord, type Json } from './json.ts';
import { waitsForJobs } from './shell-command.ts';

const WARN_AT = 4;
export const LOOP_LIMIT = 8;
/** The longest cycle of calls that is recognised as a loop. */
const REMEMBERED_CALLS = 6;

/** A call that took this long and mostly idled was waiting. A tool that only reads may be slow without waiting. */
const SHORTEST_WAIT_MS = 750;
const SHORTEST_WAIT_OF_READER_MS = 5000;
/** Enough to confirm a command that says that it waits. */
const SHORTEST_SLEEP_MS = 100;
const BUSY_SHARE_OF_CORE = 0.2;
/** A shorter result, such as "No matches", may well come from calls with different arguments. */
const SHORTEST_TELLING_RESULT = 200;

export interface FinishedCall {
  input: Json;
  effect: ToolEffect;
  command: string | undefined;
  result: string;
  ms: number;
}

/** Notices an agent that repeats a call, or a short cycle of calls, and neither learns nor waits for anything. */
export class LoopDetector {
  /**
   * For each remembered pair of a call and its result, oldest first: how often it has come since the last pair that was
   * new, and whether the agent has waited since it last came.
   */
  readonly #pairs = new Map<number, { call: number; repeats: number; hasWaited: boolean }>();
  #warned = false;

  /** `call` is the tool's name and input. */
  see(call: string, result: string): 'warn' | 'end' | undefined {
    const signature = hash(gistOf(result), hash(call));
    const earlier = this.#pairs.get(signature);
    if (!earlier) this.#forget();
    const repeats = (earlier?.repeats ?? 0) + (earlier?.hasWaited ? 0 : 1);
    this.#pairs.set(signature, { call: hash(call), repeats, hasWaited: false });
    if (repeats >= LOOP_LIMIT) return 'end';
    if (repeats < WARN_AT || this.#warned) return undefined;
    this.#warned = true;
    return 'warn';
  }

  /** An agent that has waited has a reason to make each call once more, so that repeat is not counted. */
  noteWait(): void {
    for (const pair of this.#pairs.values()) pair.hasWaited = true;
  }

  remembers(call: string): boolean {
    const wanted = hash(call);
    return [...this.#pairs.values()].some((pair) => pair.call === wanted);
  }

  #forget(): void {
    this.#warned = false;
    for (const [signature, pair] of this.#pairs) {
      if (this.#pairs.size >= REMEMBERED_CALLS) this.#pairs.delete(signature);
      else pair.repeats = 0;
    }
  }
}

/** Whether a call was a wait. A slow command may have been at work instead, which only its CPU time can tell. */
export function wasWaiting({ effect, command, result, ms }: FinishedCall): boolean | 'if idle' {
  if (command === undefined) {
    return !isEndedOutcome(result) && ms >= (effect === 'any' ? SHORTEST_WAIT_MS : SHORTEST_WAIT_OF_READER_MS);
  }
  if (/\bsleep\b/.test(command) || waitsForJobs(command)) return ms >= SHORTEST_SLEEP_MS;
  return ms >= SHORTEST_WAIT_MS && 'if idle';
}

export function wasIdle({ ms }: FinishedCall, cpuMs: number): boolean {
  return cpuMs < ms * BUSY_SHARE_OF_CORE;
}

/**
 * Whether a call can be told from another. Some agents report only a title in place of the arguments, which is the same
 * for ten different edits to one file. A read that brings the same long text again is a repeat all the same.
 */
export function isComparable({ input, effect, result }: FinishedCall): boolean {
  const hasOnlyTitle = isRecord(input) && Object.keys(input).join() === 'title';
  return !hasOnlyTitle || (effect === 'none' && result.length >= SHORTEST_TELLING_RESULT);
}

/** Removes ids and times from the result of a delegation, because they differ even when the answer is the same. */
function gistOf(result: string): string {
  return isEndedOutcome(result)
    ? result.replace(/"(\w+_id|\w+_seconds|input|output|cost_usd)":("\w+"|[\d.]+)/g, '')
    : result;
}

function isEndedOutcome(result: string): boolean {
  return result.startsWith('{"counts":') && !/"(running|queued)"/.test(result);
}

/** FNV-1a, so that a thousand running tasks need not each keep their last results in memory. */
function hash(text: string, seed = 0x811c9dc5): number {
  let value = seed;
  for (let index = 0; index < text.length; index++) value = Math.imul(value ^ text.charCodeAt(index), 0x01000193);
  return value;
}
