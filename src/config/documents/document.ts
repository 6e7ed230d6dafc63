/** The keys and indexes that lead from the top of a document to a value inside it. */
export type Path = readonly (string | number)[];

/** One top-level value of a file. JSON Lines, and YAML with `---`, have several. */
export interface Document {
  value: unknown;
  /**
   * The line of the value at `path`. If there is no such value, the line of the nearest value that encloses the path.
   */
  lineOf(path: Path): number;
}

/** Text that does not parse. The caller, which knows where the text came from, turns this into an `ErrandError`. */
export class DocumentSyntaxError extends Error {
  readonly line: number;

  constructor(line: number, message: string) {
    super(message);
    this.line = line;
  }
}
