// Which queued tasks may start, which running tasks only wait for a quota or a person, and which waits would never end.
import type { Agent } from './settings.ts';

/** What a task needs in order to run. A task takes all of it at once and keeps it until it ends. Stored as JSON. */
export interface TaskNeeds {
  /** Tasks of one pool share `poolSize` slots. */
  pool: string;
  poolSize: number;
  /** Set if the agent is a process: how many such processes the machine may run. */
  maxProcesses?: number;
  /** Names of things that only one task may use at a time, such as a named agent or a conversation. */
  locks: string[];
  /** Tasks that must end first. */
  after: string[];
  /** The task stays queued while this quota is used up. Absent while a fallback could take over instead. */
  quota?: string;
}

export interface QueueEntry extends TaskNeeds {
  id: string;
  parentId: string | null;
}

export interface Queue {
  /** In order of submission. */
  queued: QueueEntry[];
  running: QueueEntry[];
  exhaustedQuotas: ReadonlySet<string>;
  isLive(taskId: string): boolean;
}

/** The queued tasks that start now. A task that cannot start does not hold up the tasks behind it. */
export function admit({ queued, running, exhaustedQuotas, isLive }: Queue): QueueEntry[] {
  const usage = new SlotsInUse();
  for (const entry of running) usage.add(entry);
  const admitted: QueueEntry[] = [];
  for (const entry of queued) {
    if (!usage.hasRoomFor(entry) || entry.after.some(isLive)) continue;
    if (entry.quota !== undefined && exhaustedQuotas.has(entry.quota)) continue;
    usage.add(entry);
    admitted.push(entry);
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

/** Names an agent's quota. Agents with the same program, server, key and model share one. */
export function quotaOf({ driver, command, base_url, api_key_env, model }: Agent): string {
  return JSON.stringify([driver, command, base_url, api_key_env, model]);
}

class SlotsInUse {
  readonly #pools = new Map<string, number>();
  readonly #locks = new Set<string>();
  readonly #busyParents = new Set<string | null>();
  #processes = 0;

  add(entry: QueueEntry): void {
    this.#pools.set(entry.pool, (this.#pools.get(entry.pool) ?? 0) + 1);
    for (const lock of entry.locks) this.#locks.add(lock);
    this.#busyParents.add(entry.parentId);
    if (entry.maxProcesses !== undefined) this.#processes++;
  }

  hasRoomFor(entry: QueueEntry): boolean {
    if ((this.#pools.get(entry.pool) ?? 0) >= entry.poolSize) return false;
    if (entry.locks.some((lock) => this.#locks.has(lock))) return false;
    // A parent may always run one child. Otherwise waiting parents could fill the machine and starve their children.
    const isOnlyChild = entry.parentId !== null && !this.#busyParents.has(entry.parentId);
    return isOnlyChild || this.#processes < (entry.maxProcesses ?? Number.POSITIVE_INFINITY);
  }
}

interface TaskTree extends Omit<Queue, 'isLive'> {
  isWaiting(taskId: string): boolean;
  /** The tasks that wait for a person's approval. */
  awaitingApproval: ReadonlySet<string>;
}

/**
 * The running tasks whose clocks stand still. Such a task waits for an approval. Or it waits for its descendants, none of
 * which is working, and one of which waits for an approval or a quota. `running` must list parents before children.
 */
export function heldTasks({ queued, running, exhaustedQuotas, isWaiting, awaitingApproval }: TaskTree): Set<string> {
  const paused = queued.filter(({ quota }) => quota !== undefined && exhaustedQuotas.has(quota));
  const hasPausedChild = new Set(paused.map(({ parentId }) => parentId));
  const hasBusyChild = new Set<string | null>();
  const held = new Set<string>();
  for (const { id, parentId } of running.toReversed()) {
    const isHeld = awaitingApproval.has(id) || (hasPausedChild.has(id) && !hasBusyChild.has(id) && isWaiting(id));
    if (isHeld) held.add(id);
    (isHeld ? hasPausedChild : hasBusyChild).add(parentId);
  }
  return held;
}

export interface WaitingTask {
  id: string;
  parentId: string | null;
  running: boolean;
  locks: string[];
}

/**
 * Finds out whether the task `callerId` would wait for itself if it started a child that needs `locks`. If so, returns
 * the chain of tasks from the holder of one of those locks to the caller. A running task waits for its children, and a
 * queued task waits for the holders of its locks.
 */
export function findWaitCycle<T extends WaitingTask>(live: T[], callerId: string, locks: string[]): T[] | undefined {
  const holdersOf = (wanted: string[]) =>
    live.filter((task) => task.running && task.locks.some((lock) => wanted.includes(lock)));
  const seen = new Set<T>();

  const search = (tasks: T[]): T[] | undefined => {
    for (const task of tasks) {
      if (task.id === callerId) return [task];
      if (seen.has(task)) continue;
      seen.add(task);
      const rest = search(task.running ? live.filter((other) => other.parentId === task.id) : holdersOf(task.locks));
      if (rest) return [task, ...rest];
    }
    return undefined;
  };
  return search(holdersOf(locks));
}
