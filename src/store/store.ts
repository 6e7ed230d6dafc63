import { closeSync, existsSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ErrandError } from '../core/errors.ts';
import { Redactor } from '../core/secrets.ts';
import type { Environment } from '../core/settings.ts';
import { makeFolders } from '../disk/folders.ts';
import { Bell } from './bell.ts';
import { Database } from './database.ts';
import { explain, faultOf } from './failures.ts';
import { migrate } from './migrations.ts';
import { connect } from './sqlite.ts';
import { LOCK_PATIENCE_MS, type Stall, type WriteOptions, Writer } from './writer.ts';

/** Where errand's processes meet. Read through `db` at any time; change it only inside `write`. */
export interface Store {
  home: string;
  db: Database;
  changes: Bell;
  write<T>(change: () => T, options?: WriteOptions): Promise<T>;
  /** Set while writes are held back, by a full disk for example. */
  stall(): Stall | undefined;
  /** All the time for which they have been held back so far. */
  stalledMs(): number;
  /** Finishes the writes so far. */
  close(): Promise<void>;
}

/** Short, because SQLite waits with the whole process blocked. Longer waits are retried asynchronously. */
const BUSY_TIMEOUT_MS = 20;
/** What the write-ahead log shrinks back to after a burst. */
const KEPT_LOG_BYTES = 16 << 20;

/** Opens the store in `home`, making or migrating it if need be. The secrets of `env` never reach it. */
export async function openStore(home: string, env: Environment): Promise<Store> {
  const file = join(home, 'store.db');
  const db = await openDatabase(home, file, new Redactor(env)).catch((error) => Promise.reject(explain(error, file)));
  const bell = new Bell(join(home, 'bell'));
  const writer = new Writer(db, bell);
  let closing: Promise<void> | undefined;
  return {
    home,
    db,
    changes: bell,
    write: (change, options) =>
      closing
        ? Promise.reject(new ErrandError('closed', 'This errand instance has been closed.'))
        : writer.write(change, options),
    stall: () => writer.stall,
    stalledMs: () => writer.stalledMs,
    close() {
      closing ??= writer.drained().then(() => db.connection.close());
      return closing;
    },
  };
}

async function openDatabase(home: string, file: string, redactor: Redactor): Promise<Database> {
  for (const folder of ['bell', 'runners']) makeFolders(join(home, folder), 0o700);
  // Closing any descriptor of a file drops this process's locks on it, so an existing store is never opened here.
  if (!existsSync(file)) closeSync(openSync(file, 'a', 0o600));
  const deadline = performance.now() + LOCK_PATIENCE_MS;
  for (;;) {
    const connection = connect(file);
    try {
      connection.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA journal_size_limit = ${KEPT_LOG_BYTES}`);
      const db = new Database(connection, file, redactor);
      migrate(db);
      return db;
    } catch (error) {
      connection.close();
      if (faultOf(error) !== 'locked' || performance.now() > deadline) throw error;
      await sleep(5 + Math.random() * 20);
    }
  }
}
