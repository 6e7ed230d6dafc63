import { codeOf } from '../core/errors.ts';
import type { Bell } from './bell.ts';
import type { Database } from './database.ts';
import { explain, faultOf } from './failures.ts';
import { requireWritableVersion } from './migrations.ts';

export interface WriteOptions {
  /** Survive a power cut, not only a crash: for acceptance and outcomes. */
  durable?: boolean;
  /** Wake waiters and runners afterwards. */
  notify?: boolean;
  /** Outlast a full disk or a lock, however long it takes, instead of failing. For work that is already accepted. */
  patient?: boolean;
  /** Give up on a lock soon: for bookkeeping that nobody should be kept waiting by. */
  hasty?: boolean;
}

/** Why writes are being held back, and for how long that has been so. */
export interface Stall {
  error: unknown;
  ms: number;
}

interface Write extends WriteOptions {
  apply(): () => void;
  reject(error: unknown): void;
  queuedAt: number;
}

export const LOCK_PATIENCE_MS = 10_000;
const HASTY_LOCK_PATIENCE_MS = 1000;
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
  readonly #onDrained: (() => void)[] = [];
  #durable: boolean | undefined;
  #stall: { error: unknown; since: number } | undefined;
  #earlierStallsMs = 0;

  constructor(db: Database, bell: Bell) {
    this.#db = db;
    this.#bell = bell;
  }

  get stall(): Stall | undefined {
    return this.#stall && { error: this.#stall.error, ms: performance.now() - this.#stall.since };
  }

  /** All the time for which writes have been held back so far. */
  get stalledMs(): number {
    return this.#earlierStallsMs + (this.stall?.ms ?? 0);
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

  /** Resolves once every write so far is committed or given up. */
  drained(): Promise<void> {
    return this.#scheduled ? new Promise((resolve) => this.#onDrained.push(resolve)) : Promise.resolve();
  }

  #flush(): void {
    while (this.#queue.length > 0) {
      try {
        this.#commit();
      } catch (error) {
        this.#giveUp(error);
        if (this.#queue.length === 0) break;
        this.#stall = { error, since: this.#stall?.since ?? performance.now() };
        setTimeout(() => this.#flush(), faultOf(error) === 'locked' ? 1 + Math.random() * 10 : FAULT_RETRY_MS);
        return;
      }
    }
    this.#earlierStallsMs = this.stalledMs;
    this.#stall = undefined;
    this.#scheduled = false;
    for (const resolve of this.#onDrained.splice(0)) resolve();
  }

  /** Commits the whole queue, or else drops the one write that is at fault. Throws only if the machine is. */
  #commit(): void {
    const { connection } = this.#db;
    const writes = this.#queue;
    const resolvers: (() => void)[] = [];
    try {
      this.#setDurable(writes.some((write) => write.durable));
      this.#db.run('BEGIN IMMEDIATE');
      requireWritableVersion(this.#db);
      for (const write of writes) resolvers.push(write.apply());
      this.#db.run('COMMIT');
    } catch (error) {
      if (connection.isTransaction) connection.exec('ROLLBACK');
      if (mayPass(error) || resolvers.length === writes.length) throw error;
      writes.splice(resolvers.length, 1)[0]?.reject(error);
      return;
    }
    this.#queue = [];
    if (writes.some((write) => write.notify)) this.#bell.ring();
    for (const resolve of resolvers) resolve();
  }

  #giveUp(error: unknown): void {
    const isLocked = faultOf(error) === 'locked';
    this.#queue = this.#queue.filter((write) => {
      const deadline = write.queuedAt + (write.hasty ? HASTY_LOCK_PATIENCE_MS : LOCK_PATIENCE_MS);
      const keep = write.patient ? mayPass(error) : isLocked && performance.now() < deadline;
      if (!keep) write.reject(explain(error, this.#db.file));
      return keep;
    });
  }

  #setDurable(durable: boolean): void {
    if (durable !== this.#durable) this.#db.connection.exec(`PRAGMA synchronous = ${durable ? 'FULL' : 'NORMAL'}`);
    this.#durable = durable;
  }
}

/** Whether the write itself is blameless. A store that has outgrown this build holds it until a newer one takes over. */
function mayPass(error: unknown): boolean {
  return faultOf(error) !== undefined || codeOf(error) === 'store_too_new';
}
