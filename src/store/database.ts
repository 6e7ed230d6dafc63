import { codeOf, ErrandError, messageOf } from '../core/errors.ts';
import type { Redactor } from '../core/secrets.ts';
import type { Connection, SqlValue, Statement } from './sqlite.ts';

/** A reader is locked out only while another process repairs the log of one that was killed in mid-commit. */
const READ_TRIES = 50;

/**
 * A connection to the store, which prepares each statement once. Only files in this folder run queries on it; other
 * code passes it to their functions. All free text must be stored through `json` or `text`, which hide secrets.
 */
export class Database {
  readonly #statements = new Map<string, Statement>();
  readonly connection: Connection;
  readonly file: string;
  readonly redactor: Redactor;

  constructor(connection: Connection, file: string, redactor: Redactor) {
    this.connection = connection;
    this.file = file;
    this.redactor = redactor;
  }

  /** Runs a statement that writes, which is allowed only inside `Store.write`. Gives the number of rows changed. */
  run(sql: string, ...values: SqlValue[]): number {
    return Number(this.#prepared(sql).run(...values).changes);
  }

  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    return this.#read(() => this.#prepared(sql).get(...values)) as Row | undefined;
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    return this.#read(() => this.#prepared(sql).all(...values)) as Row[];
  }

  /** The first column of each row, parsed as JSON. The query must call it `json`. */
  allJson<Value>(sql: string, ...values: SqlValue[]): Value[] {
    return this.all<{ json: string }>(sql, ...values).map((row) => JSON.parse(row.json));
  }

  json(value: unknown): string {
    return this.redactor.json(value);
  }

  /** Also drops NUL characters, because SQLite's bindings would cut the string at the first one. */
  text(value: string | null | undefined): string | null {
    return value == null ? null : this.redactor.stored(value).replaceAll('\0', '');
  }

  #prepared(sql: string): Statement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.connection.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  #read(query: () => unknown): unknown {
    for (let tries = 1; ; tries++) {
      try {
        return query();
      } catch (error) {
        if (faultOf(error) !== 'locked' || tries === READ_TRIES) throw explainFault(error, this.file);
      }
    }
  }
}

/** Write `column IN ${LIST}` and pass `JSON.stringify(values)` as one parameter. Any number of values fits. */
export const LIST = '(SELECT value FROM json_each(?))';

// The rest of this file tells faults of the machine from mistakes in a statement, and explains them to the user.

const EXPLANATIONS = {
  unwritable: 'cannot be written. Check its permissions, or set ERRAND_HOME to a folder that you can write',
  full: 'cannot be written because the disk is full. Free some space; nothing that was accepted is lost',
  failing: 'could not be read or written. The disk may be full or failing',
  damaged: 'is damaged, and was left as it is. To start a new one, move every store.db* file aside, or set ERRAND_HOME',
  locked: 'is locked by another process, which may be suspended. Let that process go on, or end it',
};

/** Something that is wrong with the machine and not with a statement, so the same write may succeed later. */
export type Fault = keyof typeof EXPLANATIONS;

/** The fault that each of SQLite's primary result codes, and each system error code, stands for. */
const FAULTS: Record<number | string, Fault> = {
  3: 'unwritable', // SQLITE_PERM
  5: 'locked', // SQLITE_BUSY
  6: 'locked', // SQLITE_LOCKED
  8: 'unwritable', // SQLITE_READONLY
  10: 'failing', // SQLITE_IOERR
  11: 'damaged', // SQLITE_CORRUPT
  13: 'full', // SQLITE_FULL
  14: 'unwritable', // SQLITE_CANTOPEN
  15: 'locked', // SQLITE_PROTOCOL
  26: 'damaged', // SQLITE_NOTADB
  EACCES: 'unwritable',
  EPERM: 'unwritable',
  EROFS: 'unwritable',
  EEXIST: 'unwritable',
  ENOENT: 'unwritable',
  ENOTDIR: 'unwritable',
  ENOSPC: 'full',
  EDQUOT: 'full',
};

/** The packaged SQLite gives some of its errors no result code, so those are recognised by their messages. */
const MESSAGES: Record<Fault, RegExp> = {
  unwritable: /readonly database|unable to open database/,
  full: /disk is full/,
  failing: /disk I\/O error/,
  damaged: /is malformed|malformed database|not a database/,
  locked: /is locked|locking protocol/,
};

export function faultOf(error: unknown): Fault | undefined {
  if (error instanceof ErrandError) return error.code === 'store_unavailable' ? faultOf(error.cause) : undefined;
  if (error instanceof Error && 'errcode' in error) return FAULTS[Number(error.errcode) & 0xff];
  if (codeOf(error) !== 'ERR_SQLITE_ERROR') return FAULTS[codeOf(error) ?? ''];
  return Object.keys(MESSAGES)
    .filter(isFault)
    .find((fault) => MESSAGES[fault].test(messageOf(error)));
}

export function isFault(name: string): name is Fault {
  return Object.hasOwn(EXPLANATIONS, name);
}

export function describeFault(fault: Fault, file: string): string {
  return `The store ${file} ${EXPLANATIONS[fault]}.`;
}

/** Turns a fault into a `store_unavailable` error that says what to do. Any other error is returned as it is. */
export function explainFault(error: unknown, file: string): unknown {
  const fault = faultOf(error);
  if (!fault || error instanceof ErrandError) return error;
  return new ErrandError('store_unavailable', `${describeFault(fault, file)} (${messageOf(error)})`, { cause: error });
}
