import { setTimeout } from 'node:timers/promises';
import type { ProcessIdentity } from '../core/processes.ts';
import { identityOf, keyOf, signalProcess } from './identity.ts';
import { type Clues, nextScan } from './scan.ts';
import { forgetSessions, notedSessions } from './sessions.ts';
import { processTable } from './table/index.ts';
import type { ProcessEntry } from './table/types.ts';

const GRACE_MS = 1000;
/** Shorter, because recovery waits for it, and nobody is left to hear what these processes have to say. */
const ORPHAN_GRACE_MS = 500;
/** A process that is stuck in the kernel outlasts SIGKILL. It will run no more code, so it is not waited for. */
const KILL_ROUNDS = 100;
const ROUND_MS = 25;

interface SweepOptions {
  graceMs?: number;
  /** Pids that are spared SIGTERM: they would die of it at once, and hide how the process that they wrap ended. */
  wrappers?: number[];
}

/** Ends what tasks left running when their runner died. */
export async function endProcesses(of: { taskIds: string[]; recorded: ProcessIdentity[] }): Promise<void> {
  if (of.taskIds.length === 0 && of.recorded.length === 0) return;
  const taskIds = new Set(of.taskIds);
  const known = new Set(of.recorded.filter(({ bootId }) => bootId === processTable.bootId()).map(keyOf));
  const sessions = notedSessions((session) => taskIds.has(session.taskId) || known.has(keyOf(session)));
  await sweep({ marks: of.taskIds, sessions, known }, { graceMs: ORPHAN_GRACE_MS });
  forgetSessions(sessions);
}

/** SIGTERM, then SIGKILL after the grace, until a scan finds nothing. Each round lists before it signals. */
export async function sweep(clues: Clues, { graceMs = GRACE_MS, wrappers = [] }: SweepOptions): Promise<void> {
  const known = new Set(clues.known);
  async function look(): Promise<ProcessEntry[]> {
    const found = (await nextScan()).find({ ...clues, known });
    for (const entry of found) known.add(keyOf(entry));
    return found.filter(({ zombie }) => !zombie);
  }

  // One scan misses a process that forks and exits just as it passes.
  const survivors = () => look().then((found) => (found.length > 0 ? found : look()));

  // What starts after this may be part of cleaning up, so it is left alone until the grace is over.
  let left = await survivors();
  if (left.length === 0) return;
  const wrapped = left.filter(({ pid }) => !wrappers.includes(pid));
  signalAll(wrapped, 'SIGTERM');
  // A stopped process handles no signal until it runs again.
  signalAll(left, 'SIGCONT');

  const deadline = performance.now() + graceMs;
  while (left.length > 0 && performance.now() < deadline) {
    await nextRound();
    left = await survivors();
  }
  for (let round = 0; round < KILL_ROUNDS && signalAll(left, 'SIGKILL') > 0; round++) {
    await nextRound();
    left = await survivors();
  }
}

function signalAll(entries: ProcessEntry[], signal: NodeJS.Signals): number {
  return entries.filter((entry) => signalProcess(identityOf(entry), signal)).length;
}

let upcomingRound: Promise<void> | undefined;

/** Sweeps wake together, so that they share their scans. */
function nextRound(): Promise<void> {
  upcomingRound ??= setTimeout(ROUND_MS).then(() => {
    upcomingRound = undefined;
  });
  return upcomingRound;
}
