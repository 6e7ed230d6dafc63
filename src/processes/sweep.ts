// Finds every process that belongs to a task, and ends it.
import { setImmediate, setTimeout } from 'node:timers/promises';
import type { ProcessIdentity } from '../core/processes.ts';
import { identityOf, keyOf, signalProcess } from './identity.ts';
import { lockLimitFor, markReader } from './marks.ts';
import { type ProcessEntry, type ProcessTable, processTable } from './process-table.ts';
import { forgetSessions, isSameSession, recordedSessions, type Session } from './sessions.ts';

const GRACE_MS = 1000;
/** A dead runner's processes get less time, because recovery waits for them and nobody reads their output. */
const ORPHAN_GRACE_MS = 500;
/** A process that is stuck in the kernel survives SIGKILL. It will run no more code, so a sweep gives up after this. */
const KILL_ROUNDS = 100;
const ROUND_MS = 25;

/** How to recognise a group of processes. Every process that one of them started belongs to the group too. */
interface SearchCriteria {
  marks: string[];
  sessions: Session[];
  /** The keys of processes that were found earlier. Once its parent has died, a process may match nothing else. */
  known?: Iterable<string>;
}

interface SweepOptions {
  graceMs?: number;
  /**
   * The pids of sandbox processes. They get no SIGTERM, since they would die at once and hide how their command
   * ended.
   */
  wrappers?: number[];
  /** Resolves when the group's first process has exited. It is usually the last to go, so the sweep looks again at once. */
  exited?: Promise<unknown>;
}

/** Ends the processes that tasks left running when their runner died. */
export async function endProcesses(tasks: { taskIds: string[]; recorded: ProcessIdentity[] }): Promise<void> {
  if (tasks.taskIds.length === 0 && tasks.recorded.length === 0) return;
  const taskIds = new Set(tasks.taskIds);
  const known = new Set(tasks.recorded.filter(({ bootId }) => bootId === processTable.bootId()).map(keyOf));
  const sessions = recordedSessions((session) => taskIds.has(session.taskId) || known.has(keyOf(session)));
  await sweep({ marks: tasks.taskIds, sessions, known }, { graceMs: ORPHAN_GRACE_MS });
  forgetSessions(sessions);
}

/**
 * Sends SIGTERM, and SIGKILL after the grace period, until a scan finds no process. Each round scans before it
 * signals.
 */
export async function sweep(
  criteria: SearchCriteria,
  { graceMs = GRACE_MS, wrappers = [], exited }: SweepOptions,
): Promise<void> {
  const known = new Set(criteria.known);
  async function findLive(): Promise<ProcessEntry[]> {
    const found = (await nextScan()).find({ ...criteria, known });
    for (const entry of found) known.add(keyOf(entry));
    return found.filter(({ zombie }) => !zombie);
  }

  // A single scan misses a process that forks and exits during the scan, so an empty result is checked again.
  async function survivors(): Promise<ProcessEntry[]> {
    const found = await findLive();
    return found.length > 0 ? found : findLive();
  }

  // A process that starts after this point may be cleaning up, so it gets no signal until the grace period is over.
  let left = await survivors();
  if (left.length === 0) return;
  const wrapped = left.filter(({ pid }) => !wrappers.includes(pid));
  signalAll(wrapped, 'SIGTERM');
  // A stopped process handles no signal until it runs again.
  signalAll(left, 'SIGCONT');

  const deadline = performance.now() + graceMs;
  const pendingExit = new Set(exited ? [exited] : []);
  void exited?.then(() => pendingExit.clear());
  while (left.length > 0 && performance.now() < deadline) {
    await Promise.race([nextRound(), ...pendingExit]);
    left = await survivors();
  }
  for (let round = 0; round < KILL_ROUNDS && signalAll(left, 'SIGKILL') > 0; round++) {
    await nextRound();
    left = await survivors();
  }
}

/** Returns how many of the processes were still there to be signalled. */
function signalAll(entries: ProcessEntry[], signal: NodeJS.Signals): number {
  return entries.filter((entry) => signalProcess(identityOf(entry), signal)).length;
}

let upcomingRound: Promise<void> | undefined;

/** All sweeps wait on one timer, so that they wake together and share their scans. */
function nextRound(): Promise<void> {
  upcomingRound ??= setTimeout(ROUND_MS).then(() => {
    upcomingRound = undefined;
  });
  return upcomingRound;
}

let upcomingScan: Promise<ProcessScan> | undefined;

/** A scan that is taken after this call. Every caller that asks before then shares the same scan. */
export function nextScan(): Promise<ProcessScan> {
  upcomingScan ??= setImmediate().then(() => {
    upcomingScan = undefined;
    return new ProcessScan(processTable);
  });
  return upcomingScan;
}

/**
 * The machine's processes at one moment. The current process is left out, so no search finds it or passes
 * through it.
 */
export class ProcessScan {
  readonly #byKey = new Map<string, ProcessEntry>();
  readonly #byParent = new Map<number, ProcessEntry[]>();
  readonly #bySession = new Map<number, ProcessEntry[]>();
  readonly #byMark = new Map<string, ProcessEntry[]>();
  readonly #byLockLimit = new Map<string | undefined, ProcessEntry[]>();

  constructor(table: ProcessTable) {
    const entries = table.list();
    const marksOf = markReader(table);
    for (const entry of entries) {
      // Session 0 holds the kernel's many threads, and no process that errand has started.
      if (entry.pid === process.pid || entry.session === 0) continue;
      this.#byKey.set(keyOf(entry), entry);
      addToIndex(this.#byParent, entry.parent, entry);
      addToIndex(this.#bySession, entry.session, entry);
      const marks = marksOf(entry.pid);
      for (const mark of marks) addToIndex(this.#byMark, mark, entry);
      if (marks.length === 0) addToIndex(this.#byLockLimit, table.lockLimit(entry.pid)?.soft, entry);
    }
  }

  find({ marks, sessions, known = [] }: SearchCriteria): ProcessEntry[] {
    const found = new Set([
      ...marks.flatMap((mark) => this.#byMark.get(mark) ?? []),
      ...marks.flatMap((mark) => this.#byLockLimit.get(lockLimitFor(mark)) ?? []),
      ...sessions.flatMap((session) => this.membersOf(session)),
      ...[...known].flatMap((key) => this.#byKey.get(key) ?? []),
    ]);
    // The loop also visits the entries that it adds to the set, so it reaches every descendant.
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

function addToIndex<Key>(index: Map<Key, ProcessEntry[]>, key: Key, entry: ProcessEntry): void {
  const entries = index.get(key);
  if (entries) entries.push(entry);
  else index.set(key, [entry]);
}
