import { isDeepStrictEqual } from 'node:util';
import { ErrandError, messageOf } from '../../core/errors.ts';
import { isRecord, type Json } from '../../core/json.ts';
import type { Format, Path } from './formats/format.ts';
import { openSettingsFile, type SettingsFile } from './settings-file.ts';

/** A host's settings file, edited in memory. Each edit is read back, and refused if it changed anything else. */
export class SettingsDocument {
  readonly path: string;
  readonly #file: SettingsFile;
  readonly #format: Format;
  #text: string;

  static async open(path: string, format: Format): Promise<SettingsDocument> {
    return new SettingsDocument(path, await openSettingsFile(path), format);
  }

  private constructor(path: string, file: SettingsFile, format: Format) {
    this.path = path;
    this.#file = file;
    this.#format = format;
    this.#text = file.text;
  }

  get changed(): boolean {
    return this.#text !== this.#file.text;
  }

  get(path: Path): Json | undefined {
    let value = this.#parse(this.#text, 'cannot be read');
    for (const [depth, key] of path.entries()) {
      if (value === undefined || value === null) return undefined;
      if (typeof value !== 'object' || Array.isArray(value) !== (typeof key === 'number')) {
        const expected = typeof key === 'number' ? 'a list' : 'a set of keys';
        throw this.#refusal(`cannot be read: ${path.slice(0, depth).join('.') || 'its top level'} is not ${expected}`);
      }
      value = Reflect.get(value, key);
    }
    return value;
  }

  /** `undefined` removes what is there. */
  set(path: Path, value: Json | undefined): void {
    const current = this.get(path);
    if (isDeepStrictEqual(current, value)) return;
    const unusual = `is laid out in a way that errand cannot edit at ${path.join('.')}`;
    const before = this.#parse(this.#text, 'cannot be read');
    const cleared = current === undefined ? this.#text : this.#format.remove(this.#text, path);
    const text = value === undefined ? cleared : this.#format.add(cleared, path, value);
    const after = this.#parse(text, unusual);
    // One side has the value, and must equal the other once that is taken out.
    const rest = (whole: Json | undefined, there: Json | undefined) => without(whole, there === undefined ? [] : path);
    if (!isDeepStrictEqual(rest(before, current), rest(after, value))) throw this.#refusal(unusual);
    this.#text = text;
    if (value !== undefined && !isDeepStrictEqual(this.get(path), value)) throw this.#refusal(unusual);
  }

  requireWritable(): Promise<void> {
    return this.#file.requireWritable();
  }

  save(): Promise<void> {
    return this.#file.write(this.#text);
  }

  #parse(text: string, problem: string): Json | undefined {
    try {
      return JSON.parse(JSON.stringify(this.#format.parse(text) ?? null));
    } catch (error) {
      throw this.#refusal(text === this.#text ? `${problem}: ${messageOf(error)}` : problem);
    }
  }

  #refusal(problem: string): ErrandError {
    return new ErrandError('invalid_settings', `${this.path} ${problem}. Nothing was changed.`);
  }
}

/** The value without what is at `path`, and without empty containers, which edits make and remove as they need. */
function without(value: unknown, path: Path): unknown {
  if (!Array.isArray(value) && !isRecord(value)) return value ?? undefined;
  const kept = Object.entries(value)
    .filter(([key]) => path.length !== 1 || key !== String(path[0]))
    .map(([key, inner]) => [key, without(inner, key === String(path[0]) ? path.slice(1) : [])])
    .filter(([, inner]) => inner !== undefined);
  if (kept.length === 0) return undefined;
  return Array.isArray(value) ? kept.map(([, inner]) => inner) : Object.fromEntries(kept);
}
