/** The way from a document's top to a value inside it. */
export type Path = readonly (string | number)[];

/** One top-level value of a file. JSON Lines, and YAML with `---`, have several. */
export interface Document {
  value: unknown;
  /** The line of the value at `path`, or of the nearest one around it. */
  lineOf(path: Path): number;
}

/** Text that does not parse. Whoever knows where the text came from turns this into an `ErrandError`. */
export class SyntaxProblem extends Error {
  readonly line: number;

  constructor(line: number, message: string) {
    super(message);
    this.line = line;
  }
}
