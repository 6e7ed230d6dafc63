import { keyOf } from './identity.ts';
import type { ProcessEntry } from './table/types.ts';

/** Adds up the CPU time of a changing group of processes, in a total that never falls. */
export class CpuMeter {
  #totalMs = 0;
  #last = new Map<string, ProcessEntry>();

  /** Of `agents`, a subset of `entries`, only the children that they have waited for count. */
  read(entries: ProcessEntry[], agents: ReadonlySet<ProcessEntry>): number {
    const current = new Map(entries.map((entry) => [keyOf(entry), entry]));
    const seenBeforeReaping = new Map<number, number>();
    for (const [key, { parent, cpuMs, reapedCpuMs }] of this.#last) {
      if (!current.has(key)) seenBeforeReaping.set(parent, (seenBeforeReaping.get(parent) ?? 0) + cpuMs + reapedCpuMs);
    }
    for (const [key, entry] of current) {
      const { cpuMs = 0, reapedCpuMs = 0 } = this.#last.get(key) ?? {};
      if (!agents.has(entry)) this.#totalMs += Math.max(0, entry.cpuMs - cpuMs);
      this.#totalMs += Math.max(0, entry.reapedCpuMs - reapedCpuMs - (seenBeforeReaping.get(entry.pid) ?? 0));
    }
    this.#last = current;
    return this.#totalMs;
  }
}
