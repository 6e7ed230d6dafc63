import { createRequire } from 'node:module';

export type SqlValue = string | number | null;

export interface Statement {
  run(...values: SqlValue[]): { changes: number | bigint };
  get(...values: SqlValue[]): unknown;
  all(...values: SqlValue[]): unknown[];
}

/** The part of `node:sqlite`'s `DatabaseSync` that errand uses. */
export interface Connection {
  readonly isTransaction: boolean;
  exec(sql: string): void;
  prepare(sql: string): Statement;
  close(): void;
}

/** Older versions of SQLite can lose commits when several processes write. */
const OLDEST_SAFE_SQLITE = 3_051_003;

/** Opens with Node's own SQLite where that is new enough, else with the packaged one. */
export function connect(file: string, options: { readOnly?: boolean } = {}): Connection {
  const [major = 0, minor = 0, patch = 0] = (process.versions.sqlite ?? '0').split('.').map(Number);
  const isSafe = major * 1_000_000 + minor * 1000 + patch >= OLDEST_SAFE_SQLITE;
  const sqlite: { DatabaseSync: new (file: string, options: object) => Connection } = withoutWarnings(() =>
    createRequire(import.meta.url)(isSafe ? 'node:sqlite' : '@photostructure/sqlite'),
  );
  return new sqlite.DatabaseSync(file, options);
}

/** Some releases of Node announce on stderr that `node:sqlite` is experimental. */
function withoutWarnings<T>(load: () => T): T {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return load();
  } finally {
    process.emitWarning = emitWarning;
  }
}
