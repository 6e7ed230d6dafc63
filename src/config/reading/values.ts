import { DURATION_FORMS, millisecondsOf } from '../../core/duration.ts';
import { ErrandError, type ErrorCode } from '../../core/errors.ts';
import { isRecord, type Json, type JsonObject } from '../../core/json.ts';
import { oneLine } from '../../core/text.ts';
import { type Path, SyntaxProblem } from '../documents/document.ts';
import { parseJson } from '../documents/json.ts';

/** Where input came from, which decides how it is read and how a mistake in it is reported. */
export interface InputOrigin {
  code: ErrorCode;
  /** A model wrote it, so unknown and repeated keys are passed over. */
  sloppy?: boolean;
  /** Keys that this origin may not set, and that count as unknown. */
  hidden?: readonly string[];
  file?: { name: string; lineOf(path: Path): number };
}

/** Checks a value and gives it in its clean form. Reading a clean value again changes nothing. */
export type Reader<T> = (value: unknown, place: InputPosition) => T;

/** A position in the input, for errors that name the file, the line and the field. */
export class InputPosition {
  readonly origin: InputOrigin;
  readonly #path: Path;

  constructor(origin: InputOrigin, path: Path = []) {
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

  at(key: string | number): InputPosition {
    return new InputPosition(this.origin, [...this.#path, key]);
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

export { InputPosition as Place }; // FORWARD

/** Free text, kept as it is. */
export const text: Reader<string> = (value, place) => {
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  return typeof value === 'string' ? value : place.expected('text', value);
};

/** A name or a path: one line, without the spaces around it. */
export const word: Reader<string> = (value, place) => {
  const trimmed = text(value, place).trim();
  return /^\P{Cc}{1,4096}$/u.test(trimmed) ? trimmed : place.expected('one short line of text', value);
};

export const flag: Reader<boolean> = (value, place) => {
  const spelling = typeof value === 'object' ? '' : String(value).trim().toLowerCase();
  if (['true', 'yes', 'on', '1'].includes(spelling)) return true;
  return ['false', 'no', 'off', '0'].includes(spelling) ? false : place.expected('true or false', value);
};

export function count(least: number): Reader<number> {
  return (value, place) => {
    // As a count, 1.000 is a thousand in much of the world.
    const number = typeof value === 'string' && /\.\d{3}\s*$/.test(value) ? Number.NaN : numberOf(value);
    if (Number.isSafeInteger(number) && number >= least) return number;
    return place.expected(`a whole number of ${least} or more, in plain digits`, value);
  };
}

export const dollars: Reader<number> = (value, place) => {
  const number = numberOf(typeof value === 'string' ? value.replace(/^\s*\$/, '') : value);
  return Number.isFinite(number) && number >= 0 ? number : place.expected('US dollars, such as 2.50', value);
};

export const duration: Reader<string | number> = (value, place) => {
  if (typeof value !== 'string' && typeof value !== 'number') return place.expected(DURATION_FORMS, value);
  const ms = millisecondsOf(value) ?? place.expected(DURATION_FORMS, value);
  if (ms === 0) return place.expected('longer than zero', value);
  return typeof value === 'string' && Number.isNaN(Number(value)) ? value.trim() : Number(value);
};

export const bytes: Reader<number> = (value, place) => {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?([kmgt]?)(?:i?b)?$/.exec(word(value, place).toLowerCase()) ?? [];
  if (amount === undefined) return place.expected('a size such as 500MB or 2GB', value);
  return Math.round(Number(amount) * 1024 ** ['', 'k', 'm', 'g', 't'].indexOf(unit));
};

export function oneOf<const T extends string>(choices: readonly T[]): Reader<T> {
  return (value, place) => {
    const spelling = typeof value === 'string' ? value.trim().toLowerCase() : undefined;
    return choices.find((choice) => choice === spelling) ?? place.expected(`one of ${choices.join(', ')}`, value);
  };
}

/** A list, or one item by itself. */
export function listOf<T>(item: Reader<T>): Reader<T[]> {
  return (value, place) =>
    Array.isArray(value) ? Array.from(value, (each, index) => item(each, place.at(index))) : [item(value, place)];
}

/** A list of names, which may also be one text with commas, as in a variable or a flag. */
export const words: Reader<string[]> = (value, place) =>
  listOf(word)(value, place).flatMap((each) => each.split(',').flatMap((part) => part.trim() || []));

/** An object, which may also come as JSON text. */
export const jsonObject: Reader<JsonObject> = (value, place) => {
  const object = plainJson(typeof value === 'string' ? embeddedJson(value, place) : value, place);
  return isRecord(object) ? object : place.expected('an object', value);
};

/** A copy, so that the caller cannot change it later. */
export const plainJson: Reader<Json> = (value, place) => {
  try {
    return JSON.parse(JSON.stringify(value));
  } catch {
    return place.fail(`${place.name} must be plain JSON.`);
  }
};

/** The value of JSON that was sent as text. Several values make a list. `shape` shows what was wanted. */
export function embeddedJson(json: string, place: InputPosition, shape = ''): unknown {
  try {
    const values = parseJson(json.trim().replace(/^```\w*|```$/g, '')).map(({ value }) => value);
    return values.length === 1 ? values[0] : values;
  } catch (error) {
    if (!(error instanceof SyntaxProblem)) throw error;
    return place.fail(`${place.name} is not valid JSON: ${error.message}${shape && `\n${shape}`}`);
  }
}

function numberOf(value: unknown): number {
  if (typeof value === 'number') return value;
  if (typeof value !== 'string') return Number.NaN;
  const digits = value.trim().replace(/(?<=\d)_(?=\d)/g, '');
  return /^\+?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(digits) ? Number(digits) : Number.NaN;
}
