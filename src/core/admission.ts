import type { Agent } from './settings.ts';

/** What a task needs in order to run. It takes all of it at once and keeps it to its end. Stored as JSON. */
export interface Needs {
  /** Tasks of one pool share `poolSize` slots. */
  pool: string;
  poolSize: number;
  /** Set for an agent process: how many of them the machine may run. */
  maxProcesses?: number;
  /** Held by one task at a time: a named agent, a conversation. */
  locks: string[];
  /** Tasks that must end first. */
  after: string[];
  /** The quota that it waits for when that is used up. Absent while a fallback could take over. */
  quota?: string;
}

export interface Ticket extends Needs {
  id: string;
  parentId: string | null;
}

export interface Queue {
  /** In order of submission. */
  queued: Ticket[];
  running: Ticket[];
  exhaustedQuotas: ReadonlySet<string>;
  isLive(taskId: string): boolean;
}

/** The queued tasks that start now. One that cannot start holds up nobody behind it. */
export function admit({ queued, running, exhaustedQuotas, isLive }: Queue): Ticket[] {
  const usage = new Usage();
  for (const ticket of running) usage.add(ticket);
  const admitted: Ticket[] = [];
  for (const ticket of queued) {
    if (!usage.hasRoomFor(ticket) || ticket.after.some(isLive)) continue;
    if (ticket.quota !== undefined && exhaustedQuotas.has(ticket.quota)) continue;
    usage.add(ticket);
    admitted.push(ticket);
  }
  return admitted;
}

/** The part of a task's needs that depends on which agent does it. */
export function needsOfAgent(agent: Agent, hasFallback: boolean, maxProcesses: number) {
  return {
    maxProcesses: agent.isProcess ? maxProcesses : undefined,
    quota: hasFallback ? undefined : quotaOf(agent),
  };
}

/** Agents with the same program, server, key and model run out together. */
export function quotaOf({ driver, command, base_url, api_key_env, model }: Agent): string {
  return JSON.stringify([driver, command, base_url, api_key_env, model]);
}

class Usage {
  readonly #pools = new Map<string, number>();
  readonly #locks = new Set<string>();
  readonly #busyParents = new Set<string | null>();
  #processes = 0;

  add(ticket: Ticket): void {
    this.#pools.set(ticket.pool, (this.#pools.get(ticket.pool) ?? 0) + 1);
    for (const lock of ticket.locks) this.#locks.add(lock);
    this.#busyParents.add(ticket.parentId);
    if (ticket.maxProcesses !== undefined) this.#processes++;
  }

  hasRoomFor(ticket: Ticket): boolean {
    if ((this.#pools.get(ticket.pool) ?? 0) >= ticket.poolSize) return false;
    if (ticket.locks.some((lock) => this.#locks.has(lock))) return false;
    // Otherwise parents that wait could fill the machine and starve their own children.
    const isOnlyChild = ticket.parentId !== null && !this.#busyParents.has(ticket.parentId);
    return isOnlyChild || this.#processes < (ticket.maxProcesses ?? Number.POSITIVE_INFINITY);
  }
}
