// Tells the processes of the commands that are running from those that earlier commands left behind.
import { uptime } from 'node:os';
import type { OpenCommands } from '../core/processes.ts';
import { type ProcessEntry, processTable, procTable } from './process-table.ts';

export interface CommandStarters {
  /** The processes that start commands and outlast them: agent programs, shells and the sandboxes around them. */
  all: ReadonlySet<ProcessEntry>;
  /** Those of them that are an agent program. */
  agents: ReadonlySet<ProcessEntry>;
}

/** The `startTime` that a process would have if it started now, as a number. */
export function startTimeNow(): number {
  return Math.floor(processTable === procTable ? uptime() * 100 : Date.now() / 1000);
}

/** The processes among `entries` that began before the open commands, with everything that they have started since. */
export function backgroundJobs(entries: ProcessEntry[], starters: CommandStarters, open: OpenCommands): ProcessEntry[] {
  const started = entries.filter((entry) => !starters.all.has(entry));
  const originOf = originReader(started, new Set([...starters.all].map(({ session }) => session)));
  // An agent program may report a command only after it has started it. Its newest children are then still the commands.
  const agentPids = new Set([...starters.agents].map(({ pid }) => pid));
  const newestChildren = started
    .filter(({ parent }) => agentPids.has(parent))
    .map(originOf)
    .sort((a, b) => b - a)
    .slice(0, open.count);
  const since = Math.min(open.since, ...newestChildren);
  return started.filter((entry) => originOf(entry) < since);
}

/**
 * Returns a function that gives the start time of the oldest process that a process is tied to, as a descendant or by
 * its session. All the commands of one shell share the shell's session, so such a session ties nothing together.
 */
function originReader(entries: ProcessEntry[], sharedSessions: Set<number>): (entry: ProcessEntry) => number {
  const byPid = new Map(entries.map((entry) => [entry.pid, entry]));
  const sessionStarts = new Map<number, number>();
  for (const { session, startTime } of entries.filter(({ session }) => !sharedSessions.has(session))) {
    sessionStarts.set(session, Math.min(Number(startTime), sessionStarts.get(session) ?? Number.POSITIVE_INFINITY));
  }
  return (entry) => {
    const lineage = new Set([entry]);
    // The loop also visits the ancestors that it adds.
    for (const { parent } of lineage) lineage.add(byPid.get(parent) ?? entry);
    return Math.min(...[...lineage].map(({ session, startTime }) => sessionStarts.get(session) ?? Number(startTime)));
  };
}
