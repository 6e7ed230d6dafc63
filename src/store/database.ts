import type { Redactor } from '../core/secrets.ts';
import { explain, faultOf } from './failures.ts';
import type { Connection, SqlValue, Statement } from './sqlite.ts';

/** A reader is locked out only while another process repairs the log of one that was killed in mid-commit. */
const READ_TRIES = 50;

/** Statements over one connection, prepared once. All free text goes through `json` or `text`, which hide secrets. */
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

  /** Only inside `Store.write`. Gives the number of rows changed. */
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

  /** SQLite's bindings end a string at its first NUL. */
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
        if (faultOf(error) !== 'locked' || tries === READ_TRIES) throw explain(error, this.file);
      }
    }
  }
}

/** For `column IN ${LIST}`, with `JSON.stringify(values)` as its one parameter, however many values there are. */
export const LIST = '(SELECT value FROM json_each(?))';
