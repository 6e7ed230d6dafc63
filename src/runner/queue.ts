import { admit, type Ticket } from '../core/admission.ts';
import { heldByQuota } from '../core/quota-hold.ts';
import type { Database } from '../store/database.ts';
import { exhaustedQuotas } from '../store/quotas.ts';
import { liveTasks, type TaskRow, ticketOf } from '../store/task-rows.ts';
import { beginAttempt } from '../store/transitions.ts';

export interface SeatedTicket extends Ticket {
  seq: number;
}

/** One runner's tasks, as admission sees them. Only that runner changes them, so they are kept in memory. */
export class RunnerQueue {
  readonly #db: Database;
  readonly #runnerId: string;
  #queued = new Map<string, SeatedTicket>();
  readonly #running = new Map<string, SeatedTicket>();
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
    for (const task of liveTasks(this.#db, 'runner_id = ? AND seq > ?', this.#runnerId, this.#lastSeq)) {
      if (task.status === 'queued') this.#queued.set(task.id, seated(task));
      this.#lastSeq = task.seq;
    }
  }

  /** Inside a write, so that limits hold across processes. Gives the tasks that it started, for `markRunning`. */
  admit(now: number): TaskRow[] {
    const db = this.#db;
    // Another runner's queued task matters only if it may be next in line for a lock.
    const foreign = liveTasks(
      db,
      "runner_id != ? AND (status = 'running' OR needs ->> 'locks' != '[]')",
      this.#runnerId,
    );
    const foreignBy = (status: string) => foreign.filter((task) => task.status === status).map(seated);
    const [own, rivals] = [[...this.#queued.values()], foreignBy('queued')];
    this.#exhaustedQuotas = new Set(exhaustedQuotas(db, now).keys());
    const admitted = admit({
      queued: rivals.length > 0 ? inOrder([...own, ...rivals]) : own,
      running: [...this.#running.values(), ...foreignBy('running')],
      exhaustedQuotas: this.#exhaustedQuotas,
      isLive: (id) => this.#queued.has(id) || this.#running.has(id) || this.#isLiveElsewhere(id),
    });
    const started: TaskRow[] = [];
    for (const { id } of admitted.filter((ticket) => this.#queued.has(ticket.id))) {
      const task = beginAttempt(db, id, 'start', now);
      if (task) started.push(task);
      // A process that took this runner for dead has ended it.
      else this.#queued.delete(id);
    }
    return started;
  }

  /** As of the last admission. */
  heldByQuota(isWaiting: (taskId: string) => boolean): Set<string> {
    const exhaustedQuotas = this.#exhaustedQuotas;
    if (exhaustedQuotas.size === 0) return new Set();
    const [queued, running] = [[...this.#queued.values()], [...this.#running.values()]];
    return heldByQuota({ queued, running, exhaustedQuotas, isWaiting });
  }

  markRunning(task: TaskRow): void {
    this.#queued.delete(task.id);
    this.#running.set(task.id, seated(task));
  }

  /** Back in its old place in line. */
  markQueued(task: TaskRow): void {
    this.#running.delete(task.id);
    this.#queued = new Map(inOrder([...this.#queued.values(), seated(task)]).map((ticket) => [ticket.id, ticket]));
  }

  isQueued(id: string): boolean {
    return this.#queued.has(id);
  }

  remove(id: string): void {
    this.#queued.delete(id);
    this.#running.delete(id);
  }

  #isLiveElsewhere(id: string): boolean {
    return this.#db.get('SELECT 1 FROM tasks WHERE id = ? AND ended_at IS NULL', id) !== undefined;
  }
}

function seated(task: TaskRow): SeatedTicket {
  return { ...ticketOf(task), seq: task.seq };
}

function inOrder(tickets: SeatedTicket[]): SeatedTicket[] {
  return tickets.sort((a, b) => a.seq - b.seq);
}
