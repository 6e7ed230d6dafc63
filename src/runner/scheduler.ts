import type { EarlierTask } from '../core/attempt/state.ts';
import type { Ending } from '../core/outcome.ts';
import { admit, heldTasks, type QueueEntry } from '../core/scheduling.ts';
import { shortId } from '../core/text.ts';
import type { Database } from '../store/database.ts';
import { exhaustedQuotas } from '../store/quotas.ts';
import {
  competingTasks,
  findTask,
  isTaskLive,
  liveTasksOfRunner,
  queueEntryOf,
  recordOf,
  type TaskRow,
} from '../store/tasks.ts';
import { beginAttempt } from '../store/transitions.ts';

interface OrderedEntry extends QueueEntry {
  /** The order of submission. */
  seq: number;
}

/**
 * Decides when each of one runner's queued tasks starts. Only that runner changes its tasks, so their list is kept in
 * memory.
 */
export class TaskScheduler {
  readonly #db: Database;
  readonly #runnerId: string;
  readonly #queued = new Map<string, OrderedEntry>();
  /** The queued tasks that `admit` looks at. The others are in `#dependents`, so a long chain does not slow each pass. */
  readonly #candidates = new Map<string, OrderedEntry>();
  /** For a live task of this runner: queued tasks that cannot start before it has ended. */
  readonly #dependents = new Map<string, OrderedEntry[]>();
  readonly #running = new Map<string, OrderedEntry>();
  #lastSeq = 0;
  #exhaustedQuotas = new Set<string>();

  constructor(db: Database, runnerId: string) {
    this.#db = db;
    this.#runnerId = runnerId;
  }

  get hasQueued(): boolean {
    return this.#queued.size > 0;
  }

  get isEmpty(): boolean {
    return !this.hasQueued && this.#running.size === 0;
  }

  /** Takes in what has been submitted since the last call. */
  refresh(): void {
    for (const task of liveTasksOfRunner(this.#db, this.#runnerId, this.#lastSeq)) {
      if (task.status === 'queued') this.#enqueue(entryOf(task));
      this.#lastSeq = task.seq;
    }
  }

  /**
   * Marks the tasks that may start as running in the store, and gives them. Call this inside a write, so that limits hold
   * across processes, and call `markRunning` for each task once the write is committed.
   */
  admit(now: number): TaskRow[] {
    const db = this.#db;
    const competing = competingTasks(db, this.#runnerId);
    const queuedElsewhere = competing.filter((task) => task.status === 'queued').map(entryOf);
    const runningElsewhere = competing.filter((task) => task.status === 'running').map(entryOf);
    this.#exhaustedQuotas = new Set(exhaustedQuotas(db, now).keys());
    const admitted = admit({
      queued: inOrder([...this.#candidates.values(), ...queuedElsewhere]),
      running: [...this.#running.values(), ...runningElsewhere],
      exhaustedQuotas: this.#exhaustedQuotas,
      isLive: (id) => this.#isLive(id) || isTaskLive(db, id),
    });
    const started: TaskRow[] = [];
    for (const { id } of admitted.filter((entry) => this.#queued.has(entry.id))) {
      const task = beginAttempt(db, id, 'start', now);
      if (task) started.push(task);
      // Otherwise a process that took this runner for dead has already ended the task.
      else this.remove(id);
    }
    return started;
  }

  /** The running tasks whose clocks stand still. Quotas count as of the last call of `admit`. */
  heldTasks(isWaiting: (taskId: string) => boolean, awaitingApproval: ReadonlySet<string>): Set<string> {
    const exhaustedQuotas = this.#exhaustedQuotas;
    if (exhaustedQuotas.size === 0 && awaitingApproval.size === 0) return new Set();
    const queued = [...this.#queued.values()];
    const running = [...this.#running.values()];
    return heldTasks({ queued, running, exhaustedQuotas, isWaiting, awaitingApproval });
  }

  markRunning(task: TaskRow): void {
    this.#queued.delete(task.id);
    this.#candidates.delete(task.id);
    this.#running.set(task.id, entryOf(task));
  }

  /** Puts a task back in its old place in the queue. */
  markQueued(task: TaskRow): void {
    this.#running.delete(task.id);
    this.#enqueue(entryOf(task));
  }

  isQueued(id: string): boolean {
    return this.#queued.has(id);
  }

  remove(id: string): void {
    this.#queued.delete(id);
    this.#candidates.delete(id);
    this.#running.delete(id);
    const dependents = this.#dependents.get(id) ?? [];
    this.#dependents.delete(id);
    for (const entry of dependents) if (this.#queued.has(entry.id)) this.#enqueue(entry);
  }

  #enqueue(entry: OrderedEntry): void {
    this.#queued.set(entry.id, entry);
    const awaited = entry.after.findLast((id) => this.#isLive(id));
    if (awaited === undefined) this.#candidates.set(entry.id, entry);
    else if (this.#dependents.has(awaited)) this.#dependents.get(awaited)?.push(entry);
    else this.#dependents.set(awaited, [entry]);
  }

  #isLive(id: string): boolean {
    return this.#queued.has(id) || this.#running.has(id);
  }
}

/** The tasks that `task` comes after, or the ending for `task` if one of them did not complete. */
export function earlierTasksOf(db: Database, task: TaskRow): EarlierTask[] | Ending {
  const earlierTasks: EarlierTask[] = [];
  for (const id of queueEntryOf(task).after) {
    const earlier = findTask(db, id);
    const name = earlier?.name ?? shortId(id);
    if (earlier?.status !== 'completed') {
      const whatHappened = earlier ? `ended as ${earlier.exit_reason}` : 'is no longer in the store';
      return { reason: 'dependency_failed', error: `it comes after "${name}", which ${whatHappened}` };
    }
    const { text, worktree } = recordOf(db, earlier);
    earlierTasks.push({ name, text, worktree });
  }
  return earlierTasks;
}

function entryOf(task: TaskRow): OrderedEntry {
  return { ...queueEntryOf(task), seq: task.seq };
}

function inOrder(entries: OrderedEntry[]): OrderedEntry[] {
  return entries.sort((a, b) => a.seq - b.seq);
}
