import { ErrandError, type ErrorCode } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import { oneLine } from '../../core/text.ts';
import type { Path } from '../documents/document.ts';

/** Where input came from, which decides how it is read and how a mistake in it is reported. */
export interface Origin {
  code: ErrorCode;
  /** A model wrote it, so unknown and repeated keys are passed over. */
  sloppy?: boolean;
  /** Keys that this origin may not set, and that count as unknown. */
  hidden?: readonly string[];
  file?: { name: string; lineOf(path: Path): number };
}

/** Checks a value and gives it in its clean form. Reading a clean value again changes nothing. */
export type Reader<T> = (value: unknown, place: Place) => T;

/** A position in the input, for errors that name the file, the line and the field. */
export class Place {
  readonly origin: Origin;
  readonly #path: Path;

  constructor(origin: Origin, path: Path = []) {
    this.origin = origin;
    this.#path = path;
  }

  /** Such as `tasks[2].access`. */
  get name(): string {
    const steps = this.#path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${oneLine(key, 60)}`));
    const name = steps.join('').replace(/^\./, '').replace(/^\[/, 'tasks[');
    return name || (this.origin.file ? 'the file' : 'the request');
  }

  /** Such as `tasks.yaml, line 7`. */
  get where(): string | undefined {
    const { file } = this.origin;
    return file && `${file.name}, line ${file.lineOf(this.#path)}`;
  }

  at(key: string | number): Place {
    return new Place(this.origin, [...this.#path, key]);
  }

  fail(problem: string, code = this.origin.code): never {
    const { where } = this;
    throw new ErrandError(code, where ? `${where}: ${problem}` : problem);
  }

  expected(what: string, value: unknown): never {
    this.fail(`${this.name} must be ${what}, not ${describe(value)}.`);
  }
}

function describe(value: unknown): string {
  if (typeof value === 'string') return `"${oneLine(value, 40)}"`;
  if (Array.isArray(value)) return 'a list';
  if (isRecord(value)) return 'an object';
  return typeof value === 'function' ? 'a function' : String(value);
}
