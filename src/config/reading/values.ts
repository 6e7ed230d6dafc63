import { DURATION_FORMS, millisecondsOf } from '../../core/duration.ts';
import { ErrandError, type ErrorCode } from '../../core/errors.ts';
import { isRecord, isValueTooDeep, type Json, type JsonObject, TOO_DEEP } from '../../core/json.ts';
import { oneLine } from '../../core/text.ts';
import { DocumentSyntaxError, type Path } from '../documents/document.ts';
import { parseJson } from '../documents/parse.ts';

/** Where input came from, which decides how it is read and how a mistake in it is reported. */
export interface InputOrigin {
  code: ErrorCode;
  /** A model wrote the input, so unknown and repeated keys are ignored. */
  fromModel?: boolean;
  /** Keys that this input may not set. They are treated as unknown keys. */
  hidden?: readonly string[];
  file?: { name: string; lineOf(path: Path): number };
}

/** Checks a value and returns it in its clean form, or throws. Reading a clean value again changes nothing. */
export type Reader<T> = (value: unknown, position: InputPosition) => T;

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

/** Free text, kept as it is. */
export const text: Reader<string> = (value, position) => {
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  return typeof value === 'string' ? value : position.expected('text', value);
};

/** A name or a path: one line, without the spaces around it. */
export const word: Reader<string> = (value, position) => {
  const trimmed = text(value, position).trim();
  return /^\P{Cc}{1,4096}$/u.test(trimmed) ? trimmed : position.expected('one short line of text', value);
};

export const flag: Reader<boolean> = (value, position) => {
  const spelling = typeof value === 'object' ? '' : String(value).trim().toLowerCase();
  if (['true', 'yes', 'on', '1'].includes(spelling)) return true;
  return ['false', 'no', 'off', '0'].includes(spelling) ? false : position.expected('true or false', value);
};

export function count(least: number): Reader<number> {
  return (value, position) => {
    // "1.000" is refused, because much of the world writes a thousand that way.
    const number = typeof value === 'string' && /\.\d{3}\s*$/.test(value) ? Number.NaN : numberOf(value);
    if (Number.isSafeInteger(number) && number >= least) return number;
    return position.expected(`a whole number of ${least} or more, in plain digits`, value);
  };
}

export const dollars: Reader<number> = (value, position) => {
  const number = numberOf(typeof value === 'string' ? value.replace(/^\s*\$/, '') : value);
  return Number.isFinite(number) && number >= 0 ? number : position.expected('US dollars, such as 2.50', value);
};

export const durationOrZero: Reader<string | number> = (value, position) => {
  const isScalar = typeof value === 'string' || typeof value === 'number';
  if (!isScalar || millisecondsOf(value) === undefined) return position.expected(DURATION_FORMS, value);
  return typeof value === 'string' && Number.isNaN(Number(value)) ? value.trim() : Number(value);
};

export const duration: Reader<string | number> = (value, position) => {
  const clean = durationOrZero(value, position);
  return millisecondsOf(value as typeof clean) === 0 ? position.expected('longer than zero', value) : clean;
};

export const bytes: Reader<number> = (value, position) => {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?([kmgt]?)(?:i?b)?$/.exec(word(value, position).toLowerCase()) ?? [];
  if (amount === undefined) return position.expected('a size such as 500MB or 2GB', value);
  return Math.round(Number(amount) * 1024 ** ['', 'k', 'm', 'g', 't'].indexOf(unit));
};

export function oneOf<const T extends string>(choices: readonly T[]): Reader<T> {
  return (value, position) => {
    const spelling = typeof value === 'string' ? value.trim().toLowerCase() : undefined;
    return choices.find((choice) => choice === spelling) ?? position.expected(`one of ${choices.join(', ')}`, value);
  };
}

/** A list, or one item by itself. */
export function listOf<T>(item: Reader<T>): Reader<T[]> {
  return (value, position) =>
    Array.isArray(value) ? Array.from(value, (each, index) => item(each, position.at(index))) : [item(value, position)];
}

/** A list of names, which may also be one text with commas, as in a variable or a flag. */
export const words: Reader<string[]> = (value, position) =>
  listOf(word)(value, position).flatMap((each) => each.split(',').flatMap((part) => part.trim() || []));

/** An object, which may also come as JSON text. */
export const jsonObject: Reader<JsonObject> = (value, position) => {
  const object = plainJson(typeof value === 'string' ? embeddedJson(value, position) : value, position);
  return isRecord(object) ? object : position.expected('an object', value);
};

/** Returns a copy, so that the caller cannot change the value later. */
export const plainJson: Reader<Json> = (value, position) => {
  if (isValueTooDeep(value)) position.fail(`${position.name} must be plain JSON, but it is ${TOO_DEEP}.`);
  try {
    return JSON.parse(JSON.stringify(value));
  } catch {
    return position.fail(`${position.name} must be plain JSON.`);
  }
};

/**
 * Parses JSON that was sent as text. Several values make a list. An error ends with `shape`, an example of the input.
 */
export function embeddedJson(json: string, position: InputPosition, shape = ''): unknown {
  try {
    const values = parseJson(json.trim().replace(/^```\w*|```$/g, '')).map(({ value }) => value);
    return values.length === 1 ? values[0] : values;
  } catch (error) {
    if (!(error instanceof DocumentSyntaxError)) throw error;
    return position.fail(`${position.name} is not valid JSON: ${error.message}${shape && `\n${shape}`}`);
  }
}

function numberOf(value: unknown): number {
  if (typeof value === 'number') return value;
  if (typeof value !== 'string') return Number.NaN;
  const digits = value.trim().replace(/(?<=\d)_(?=\d)/g, '');
  return /^\+?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(digits) ? Number(digits) : Number.NaN;
}
