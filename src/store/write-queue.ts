import { codeOf } from '../core/errors.ts';
import type { ChangeNotifier } from './changes.ts';
import { type Database, explainFault, faultOf } from './database.ts';
import { requireWritableVersion } from './migrations.ts';

export interface WriteOptions {
  /** Make the write survive a power cut, and not only a crash. This is for accepted tasks and for outcomes. */
  durable?: boolean;
  /** Wake waiters and runners afterwards. */
  notify?: boolean;
  /** Wait out a full disk or a lock, however long it lasts, instead of failing. This is for work already accepted. */
  retryForever?: boolean;
  /** Wait only briefly for a lock. This is for bookkeeping that is not worth keeping anybody waiting for. */
  giveUpEarly?: boolean;
}

/** Why writes are being held back, and for how long that has been so. */
export interface Stall {
  error: unknown;
  ms: number;
}

interface Write extends WriteOptions {
  /** Makes the change, and gives the function that resolves the write's promise once the change is committed. */
  apply(): () => void;
  reject(error: unknown): void;
  queuedAt: number;
}

export const LOCK_TIMEOUT_MS = 10_000;
const SHORT_LOCK_TIMEOUT_MS = 1000;
const FAULT_RETRY_MS = 500;

/**
 * Commits the writes of one turn of the event loop in one transaction, in order. It never blocks for long on another
 * process's lock, so a process that is suspended in mid-write cannot freeze the tasks of this process.
 */
export class WriteQueue {
  readonly #db: Database;
  readonly #changes: ChangeNotifier;
  #queue: Write[] = [];
  #scheduled = false;
  readonly #onDrained: (() => void)[] = [];
  #durable: boolean | undefined;
  #stall: { error: unknown; since: number } | undefined;
  #earlierStallsMs = 0;

  constructor(db: Database, changes: ChangeNotifier) {
    this.#db = db;
    this.#changes = changes;
  }

  get stall(): Stall | undefined {
    return this.#stall && { error: this.#stall.error, ms: performance.now() - this.#stall.since };
  }

  /** The total time for which writes have been held back so far. */
  get stalledMs(): number {
    return this.#earlierStallsMs + (this.stall?.ms ?? 0);
  }

  /** `change` may run more than once, so it must touch nothing but the store. If it throws, it is rolled back. */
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
        this.#rejectHopelessWrites(error);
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

  /**
   * Commits the whole queue. If one write throws, that write is rejected and the rest stay queued for the next call.
   * Throws only if the error is no single write's doing, as with a lock or a full disk.
   */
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
      if (isTemporary(error) || resolvers.length === writes.length) throw error;
      writes.splice(resolvers.length, 1)[0]?.reject(error);
      return;
    }
    this.#queue = [];
    if (writes.some((write) => write.notify)) this.#changes.notify();
    for (const resolve of resolvers) resolve();
  }

  #rejectHopelessWrites(error: unknown): void {
    const isLocked = faultOf(error) === 'locked';
    this.#queue = this.#queue.filter((write) => {
      const deadline = write.queuedAt + (write.giveUpEarly ? SHORT_LOCK_TIMEOUT_MS : LOCK_TIMEOUT_MS);
      const keep = write.retryForever ? isTemporary(error) : isLocked && performance.now() < deadline;
      if (!keep) write.reject(explainFault(error, this.#db.file));
      return keep;
    });
  }

  #setDurable(durable: boolean): void {
    if (durable !== this.#durable) this.#db.connection.exec(`PRAGMA synchronous = ${durable ? 'FULL' : 'NORMAL'}`);
    this.#durable = durable;
  }
}

/** Whether the same write may succeed later. If the store is too new, a runner waits until a newer build replaces it. */
function isTemporary(error: unknown): boolean {
  return faultOf(error) !== undefined || codeOf(error) === 'store_too_new';
}
