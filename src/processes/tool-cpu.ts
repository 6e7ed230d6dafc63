import type { OpenCommands, SpawnRequest } from '../core/processes.ts';
import { backgroundJobs, type CommandStarters } from './background-jobs.ts';
import { keyOf } from './identity.ts';
import type { ProcessEntry } from './process-table.ts';
import type { Session } from './sessions.ts';
import type { ProcessScan } from './sweep.ts';

export interface SpawnedProcess extends Pick<SpawnRequest, 'role' | 'opaque' | 'shellDepth'> {
  mark: string;
  session: Session;
  /** How many of the sandbox's processes stand between errand and the command. */
  wrappers: number;
}

/** Adds up the CPU time of a task's tools, which come and go, in a total that never falls. */
export class ToolCpuMeter {
  #totalMs = 0;
  #last = new Map<string, ProcessEntry>();

  /** An agent's own time is not counted, but that of its exited children is. */
  read(spawned: SpawnedProcess[], scan: ProcessScan, commands: OpenCommands | undefined): number {
    const entries = processesOf(spawned, scan);
    const agents = new Set(spawned.flatMap((each) => agentOwnProcesses(each, scan)));
    // An MCP server is older than every command, but it is no background job.
    const others = spawned.filter(({ role }) => role !== 'server');
    const jobs = new Set(commands && backgroundJobs(processesOf(others, scan), startersOf(others, scan), commands));
    const current = new Map(entries.map((entry) => [keyOf(entry), entry]));
    // An exited child's time moves into its parent's `reapedCpuMs`. The part that was counted earlier must
    // not count twice.
    const alreadyCounted = new Map<number, number>();
    for (const [key, { parent, cpuMs, reapedCpuMs }] of this.#last) {
      if (!current.has(key)) alreadyCounted.set(parent, (alreadyCounted.get(parent) ?? 0) + cpuMs + reapedCpuMs);
    }
    for (const [key, entry] of current) {
      if (jobs.has(entry)) continue;
      const { cpuMs = 0, reapedCpuMs = 0 } = this.#last.get(key) ?? {};
      if (!agents.has(entry)) this.#totalMs += Math.max(0, entry.cpuMs - cpuMs);
      this.#totalMs += Math.max(0, entry.reapedCpuMs - reapedCpuMs - (alreadyCounted.get(entry.pid) ?? 0));
    }
    this.#last = current;
    return this.#totalMs;
  }
}

/**
 * The processes that are the agent program and not its tools. An agent program is often several processes, such as a
 * launcher and the real program, and they share a session. It starts its tools in new sessions.
 */
function agentOwnProcesses(spawned: SpawnedProcess, scan: ProcessScan): ProcessEntry[] {
  if (spawned.role !== 'agent') return [];
  return spawned.opaque ? launchChain(spawned, scan).slice(spawned.wrappers) : scan.membersOf(spawned.session);
}

/** The sandbox's processes from the outside in, and then the program that was spawned. */
function launchChain({ session, wrappers }: SpawnedProcess, scan: ProcessScan): ProcessEntry[] {
  const chain = scan.membersOf(session).filter(({ pid }) => pid === session.pid);
  for (let last = chain[0]; last && chain.length <= wrappers; ) {
    last = scan.childrenOf(last.pid).toSorted((a, b) => a.startedAt - b.startedAt)[0];
    if (last) chain.push(last);
  }
  return chain;
}

function startersOf(all: SpawnedProcess[], scan: ProcessScan): CommandStarters {
  const starters = { all: new Set<ProcessEntry>(), agents: new Set<ProcessEntry>() };
  for (const spawned of all) {
    const chain = launchChain(spawned, scan);
    const sandbox = chain.slice(0, spawned.wrappers);
    const agent = agentOwnProcesses(spawned, scan).filter((entry) => !sandbox.includes(entry));
    const { shellDepth } = spawned;
    const shell = shellDepth === undefined ? [] : withDescendants(chain.slice(spawned.wrappers), shellDepth, scan);
    for (const entry of [...sandbox, ...agent, ...shell]) starters.all.add(entry);
    for (const entry of agent) starters.agents.add(entry);
  }
  return starters;
}

function withDescendants(entries: ProcessEntry[], depth: number, scan: ProcessScan): ProcessEntry[] {
  if (depth === 0) return entries;
  return [
    ...entries,
    ...withDescendants(
      entries.flatMap(({ pid }) => scan.childrenOf(pid)),
      depth - 1,
      scan,
    ),
  ];
}

function processesOf(spawned: SpawnedProcess[], scan: ProcessScan): ProcessEntry[] {
  return scan.find({ marks: spawned.map(({ mark }) => mark), sessions: spawned.map(({ session }) => session) });
}
