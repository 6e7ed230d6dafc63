import { isRecord } from '../../core/json.ts';
import { oneLine } from '../../core/text.ts';
import { foldName, suggest } from '../names.ts';
import type { InputPosition, Reader } from './values.ts';

/** One reader for each key of `T`. */
export type Fields<T> = { [Key in keyof T]-?: Reader<NonNullable<T[Key]>> };

/** How the keys of a record may be written. */
export interface Spelling {
  /** Other names of keys. */
  aliases?: Record<string, string>;
  /** Keys that are accepted and have no effect. */
  ignored?: readonly string[];
  /** Keys that belong elsewhere, each with the rest of a sentence that says where. */
  misplaced?: Record<string, string>;
  /** Keys for which `[]` means "none" rather than "not set". */
  mayBeEmpty?: readonly string[];
  /** Limits that a model sets to 0 when it means no limit. */
  zeroMeansUnset?: readonly string[];
}

/** An object with known keys, in any letter case and with any separators. `null`, `""` and `[]` mean omitted. */
export function record<T>(fields: Fields<T>, spelling: Spelling = {}): Reader<Partial<T>> {
  const { aliases = {}, ignored = [], misplaced = {}, mayBeEmpty = [], zeroMeansUnset = [] } = spelling;
  const readers = new Map<string, Reader<unknown>>(Object.entries(fields));
  const keys = new Map([...readers.keys(), ...ignored, ...Object.keys(misplaced)].map((key) => [foldKey(key), key]));
  for (const [alias, key] of Object.entries(aliases)) if (readers.has(key)) keys.set(foldKey(alias), key);

  // Models fill in the fields that they have no use for with these values.
  const isFiller = (key: string, value: unknown) =>
    isEmptyObject(value) || (value === 0 && zeroMeansUnset.includes(key));

  function readKey(written: string, value: unknown, position: InputPosition, clean: Record<string, unknown>): void {
    const key = keys.get(foldKey(written)) ?? '';
    const read = position.origin.hidden?.includes(key) ? undefined : readers.get(key);
    if (read && !(key in clean)) {
      const meansNone = Array.isArray(value) && mayBeEmpty.includes(key);
      const isUnset = isOmitted(value) || (position.origin.fromModel && isFiller(key, value));
      if (meansNone || !isUnset) clean[key] = read(value, position);
      return;
    }
    if (position.origin.fromModel || value === undefined || ignored.includes(key)) return;
    if (read) position.fail(`"${written}" sets ${key} a second time. Keep one.`);
    if (key in misplaced) position.fail(`"${written}" ${misplaced[key]}`);
    position.fail(`unknown key "${oneLine(written, 60)}". ${suggest(written, [...readers.keys()])}`);
  }

  return (value, position) => {
    if (!isRecord(value)) return position.expected('an object with keys and values', value);
    const clean: Record<string, unknown> = {};
    for (const [written, inner] of Object.entries(value)) readKey(written, inner, position.at(written), clean);
    return clean as Partial<T>;
  };
}

/** An object whose keys are names that the user chose. */
export function namedMap<T>(item: Reader<T>, fold = foldName): Reader<Record<string, T>> {
  return (value, position) => {
    if (!isRecord(value)) return position.expected('an object with names as its keys', value);
    const seen = new Set<string>();
    return Object.fromEntries(
      Object.entries(value).map(([name, inner]) => {
        if (seen.has(fold(name))) position.at(name).fail(`the name "${oneLine(name, 60)}" appears twice. Keep one.`);
        seen.add(fold(name));
        return [name.trim(), item(inner, position.at(name))];
      }),
    );
  };
}

export function isOmitted(value: unknown): boolean {
  if (typeof value === 'string') return value.trim() === '';
  return value === undefined || value === null || (Array.isArray(value) && value.length === 0);
}

function isEmptyObject(value: unknown): boolean {
  return isRecord(value) && Object.keys(value).length === 0;
}

function foldKey(key: string): string {
  return key.toLowerCase().replace(/[\s_-]/g, '');
}
