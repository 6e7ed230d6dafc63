import type { Bell } from './bell.ts';
import type { Database } from './database.ts';
import { explain, isBusy, isMachineFault } from './failures.ts';

export interface WriteOptions {
  /** Survive a power cut, not only a crash: for acceptance and outcomes. */
  durable?: boolean;
  /** Wake waiters and runners afterwards. */
  ring?: boolean;
  /** Outlast a full disk or a lock, however long it takes, instead of failing. For work that is already accepted. */
  patient?: boolean;
}

interface Write extends WriteOptions {
  apply(): () => void;
  reject(error: unknown): void;
  queuedAt: number;
}

const LOCK_PATIENCE_MS = 10_000;
const FAULT_RETRY_MS = 500;

/**
 * Commits the writes of one turn of the event loop in one transaction, in order. It never blocks on another process's
 * lock for long, so a suspended writer cannot freeze this one's tasks.
 */
export class Writer {
  readonly #db: Database;
  readonly #bell: Bell;
  #queue: Write[] = [];
  #scheduled = false;
  #durable: boolean | undefined;

  constructor(db: Database, bell: Bell) {
    this.#db = db;
    this.#bell = bell;
  }

  /** `change` may run more than once, so it touches nothing but the store. If it throws, nothing of it is kept. */
  write<T>(change: () => T, options: WriteOptions = {}): Promise<T> {
    return new Promise((resolve, reject) => {
      const apply = () => {
        const result = change();
        return () => resolve(result);
      };
      this.#queue.push({ ...options, apply, reject, queuedAt: performance.now() });
      if (this.#scheduled) return;
      this.#scheduled = true;
      setImmediate(() => this.#flush());
    });
  }

  #flush(): void {
    while (this.#queue.length > 0) {
      try {
        this.#commit();
      } catch (error) {
        this.#giveUp(error);
        if (this.#queue.length === 0) break;
        setTimeout(() => this.#flush(), isBusy(error) ? 1 + Math.random() * 10 : FAULT_RETRY_MS);
        return;
      }
    }
    this.#scheduled = false;
  }

  /** Commits the whole queue, or else drops the one write that is at fault. Throws only if the machine is. */
  #commit(): void {
    const { connection } = this.#db;
    const writes = this.#queue;
    const resolvers: (() => void)[] = [];
    try {
      this.#setDurable(writes.some((write) => write.durable));
      this.#db.run('BEGIN IMMEDIATE');
      for (const write of writes) resolvers.push(write.apply());
      this.#db.run('COMMIT');
    } catch (error) {
      if (connection.isTransaction) connection.exec('ROLLBACK');
      if (isMachineFault(error) || resolvers.length === writes.length) throw error;
      writes.splice(resolvers.length, 1)[0]?.reject(error);
      return;
    }
    this.#queue = [];
    if (writes.some((write) => write.ring)) this.#bell.ring();
    for (const resolve of resolvers) resolve();
  }

  #giveUp(error: unknown): void {
    const mayPass = isMachineFault(error);
    const lockDeadline = performance.now() - LOCK_PATIENCE_MS;
    this.#queue = this.#queue.filter((write) => {
      const keep = (mayPass && write.patient) || (isBusy(error) && write.queuedAt > lockDeadline);
      if (!keep) write.reject(explain(error, this.#db.file));
      return keep;
    });
  }

  #setDurable(durable: boolean): void {
    if (durable !== this.#durable) this.#db.connection.exec(`PRAGMA synchronous = ${durable ? 'FULL' : 'NORMAL'}`);
    this.#durable = durable;
  }
}
