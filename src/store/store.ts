import { closeSync, existsSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ErrandError } from '../core/errors.ts';
import { Redactor } from '../core/secrets.ts';
import type { Environment } from '../core/settings.ts';
import { makeFolders } from '../processes/folders.ts';
import { ChangeNotifier, notificationFolder } from './changes.ts';
import { Database, explainFault, faultOf } from './database.ts';
import { migrate } from './migrations.ts';
import { connect } from './sqlite.ts';
import { LOCK_TIMEOUT_MS, type Stall, type WriteOptions, WriteQueue } from './write-queue.ts';

/** The SQLite database that all of errand's processes share. Read it at any time, but change it only in `write`. */
export interface Store {
  home: string;
  db: Database;
  changes: ChangeNotifier;
  write<T>(change: () => T, options?: WriteOptions): Promise<T>;
  /** Set while writes are held back, by a full disk for example. */
  stall(): Stall | undefined;
  /** The total time for which this process's writes have been held back. */
  stalledMs(): number;
  /** Commits the writes that are queued, then closes the connection. */
  close(): Promise<void>;
}

/** Short, because SQLite waits with the whole process blocked. Longer waits are retried asynchronously. */
const BUSY_TIMEOUT_MS = 20;
/** What the write-ahead log shrinks back to after a burst. */
const KEPT_LOG_BYTES = 16 << 20;

/** Opens the store in `home`, making or migrating it if need be. The secrets of `env` never reach it. */
export async function openStore(home: string, env: Environment): Promise<Store> {
  const file = join(home, 'store.db');
  const db = await openDatabase(home, file, new Redactor(env)).catch((error) =>
    Promise.reject(explainFault(error, file)),
  );
  const changes = new ChangeNotifier(home);
  const writes = new WriteQueue(db, changes);
  let closing: Promise<void> | undefined;
  return {
    home,
    db,
    changes,
    write: (change, options) =>
      closing
        ? Promise.reject(new ErrandError('closed', 'This errand instance has been closed.'))
        : writes.write(change, options),
    stall: () => writes.stall,
    stalledMs: () => writes.stalledMs,
    close() {
      closing ??= writes.drained().then(() => db.connection.close());
      return closing;
    },
  };
}

async function openDatabase(home: string, file: string, redactor: Redactor): Promise<Database> {
  for (const folder of [notificationFolder(home), join(home, 'runners')]) makeFolders(folder, 0o700);
  // A new store is made here so that only its owner can read it. An existing one must not be opened here, because
  // closing any descriptor of a file drops all of this process's locks on that file.
  if (!existsSync(file)) closeSync(openSync(file, 'a', 0o600));
  const deadline = performance.now() + LOCK_TIMEOUT_MS;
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
