import { setImmediate } from 'node:timers/promises';
import { brandOf } from './brand.ts';
import { keyOf } from './identity.ts';
import { markReader } from './marks.ts';
import { isSameSession, type Session } from './sessions.ts';
import { processTable } from './table/index.ts';
import type { ProcessEntry, ProcessTable } from './table/types.ts';

/** What gives a group of processes away. Whatever they started belongs to the group too. */
export interface Clues {
  marks: string[];
  sessions: Session[];
  /** Processes found before, by `keyOf`. The death of a parent may since have cut their last tie. */
  known?: Iterable<string>;
}

let upcoming: Promise<Scan> | undefined;

/** A scan that is taken after this call, and shared by all who ask in the meantime. */
export function nextScan(): Promise<Scan> {
  upcoming ??= setImmediate().then(() => {
    upcoming = undefined;
    return new Scan(processTable);
  });
  return upcoming;
}

/** The machine's processes at one moment, without this one: no search ever finds it or passes through it. */
export class Scan {
  readonly #byKey = new Map<string, ProcessEntry>();
  readonly #byParent = new Map<number, ProcessEntry[]>();
  readonly #bySession = new Map<number, ProcessEntry[]>();
  readonly #byMark = new Map<string, ProcessEntry[]>();
  readonly #byBrand = new Map<string | undefined, ProcessEntry[]>();

  constructor(table: ProcessTable) {
    const entries = table.list();
    const marksOf = markReader(table);
    for (const entry of entries) {
      // Every spawned process is in a session, unlike the kernel's many threads.
      if (entry.pid === process.pid || entry.session === 0) continue;
      this.#byKey.set(keyOf(entry), entry);
      add(this.#byParent, entry.parent, entry);
      add(this.#bySession, entry.session, entry);
      const marks = marksOf(entry.pid);
      for (const mark of marks) add(this.#byMark, mark, entry);
      if (marks.length === 0) add(this.#byBrand, table.lockLimit(entry.pid)?.soft, entry);
    }
  }

  find({ marks, sessions, known = [] }: Clues): ProcessEntry[] {
    const found = new Set([
      ...marks.flatMap((mark) => this.#byMark.get(mark) ?? []),
      ...marks.flatMap((mark) => this.#byBrand.get(brandOf(mark)) ?? []),
      ...sessions.flatMap((session) => this.membersOf(session)),
      ...[...known].flatMap((key) => this.#byKey.get(key) ?? []),
    ]);
    // A set's iteration also visits what is added on the way.
    for (const { pid } of found) {
      for (const child of this.childrenOf(pid)) found.add(child);
      for (const member of this.#bySession.get(pid) ?? []) found.add(member);
    }
    return [...found];
  }

  membersOf(session: Session): ProcessEntry[] {
    const members = this.#bySession.get(session.pid) ?? [];
    return isSameSession(session, members) ? members : [];
  }

  childrenOf(pid: number): ProcessEntry[] {
    return this.#byParent.get(pid) ?? [];
  }
}

function add<Key>(index: Map<Key, ProcessEntry[]>, key: Key, entry: ProcessEntry): void {
  const entries = index.get(key);
  if (entries) entries.push(entry);
  else index.set(key, [entry]);
}
