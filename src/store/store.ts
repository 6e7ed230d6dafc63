import { closeSync, existsSync, mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ErrandError } from '../core/errors.ts';
import { Redactor } from '../core/secrets.ts';
import type { Environment } from '../core/settings.ts';
import { Bell } from './bell.ts';
import { Database } from './database.ts';
import { explain, isBusy } from './failures.ts';
import { migrate } from './migrations.ts';
import { type Connection, connect } from './sqlite.ts';
import { type WriteOptions, Writer } from './writer.ts';

/** Where errand's processes meet. Read through `db` at any time; change it only inside `write`. */
export interface Store {
  home: string;
  db: Database;
  bell: Bell;
  write<T>(change: () => T, options?: WriteOptions): Promise<T>;
  /** Finishes the writes so far. */
  close(): Promise<void>;
}

/** Short, because SQLite waits with the whole process blocked. Longer waits are retried asynchronously. */
const BUSY_TIMEOUT_MS = 20;
const OPEN_PATIENCE_MS = 10_000;

/** Opens the store in `home`, making or migrating it if need be. The secrets of `env` never reach it. */
export async function openStore(home: string, env: Environment): Promise<Store> {
  const file = join(home, 'store.db');
  const connection = await openConnection(home, file).catch((error) => Promise.reject(explain(error, file)));
  const db = new Database(connection, file, new Redactor(env));
  const bell = new Bell(join(home, 'bell'));
  const writer = new Writer(db, bell);
  let lastWrite: Promise<unknown> = Promise.resolve();
  let closing: Promise<void> | undefined;
  return {
    home,
    db,
    bell,
    write(change, options) {
      if (closing) return Promise.reject(new ErrandError('closed', 'This errand instance has been closed.'));
      const written = writer.write(change, options);
      lastWrite = written;
      return written;
    },
    close() {
      closing ??= lastWrite.catch(() => {}).then(() => connection.close());
      return closing;
    },
  };
}

async function openConnection(home: string, file: string): Promise<Connection> {
  for (const folder of ['bell', 'runners']) mkdirSync(join(home, folder), { recursive: true, mode: 0o700 });
  // Closing any descriptor of a file drops this process's locks on it, so an existing store is never opened here.
  if (!existsSync(file)) closeSync(openSync(file, 'a', 0o600));
  const deadline = performance.now() + OPEN_PATIENCE_MS;
  for (;;) {
    const connection = connect(file);
    try {
      connection.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
      migrate(connection, file);
      return connection;
    } catch (error) {
      connection.close();
      if (!isBusy(error) || performance.now() > deadline) throw error;
      await sleep(5 + Math.random() * 20);
    }
  }
}
