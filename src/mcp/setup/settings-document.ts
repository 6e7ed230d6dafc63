import { randomBytes } from 'node:crypto';
import { access, constants, lstat, open, readFile, readlink, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { codeOf, ErrandError, messageOf } from '../../core/errors.ts';
import { isRecord, type Json } from '../../core/json.ts';
import { makeFolders } from '../../processes/folders.ts';
import type { Format, KeyPath } from './formats/format.ts';

const BOM = '\uFEFF';

/** A host's settings file, edited in memory. Each edit is parsed again, and refused if it changed any other setting. */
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

  get(path: KeyPath): Json | undefined {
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

  /** Whether errand wrote the plain value at `path`. */
  isSigned(path: KeyPath): boolean {
    return this.#format.isSigned?.(this.#text, path) ?? false;
  }

  /** A `value` of `undefined` removes the setting. Returns whether anything changed. */
  set(path: KeyPath, value: Json | undefined): boolean {
    const current = this.get(path);
    if (isDeepStrictEqual(current, value)) return false;
    const cannotEdit = `is laid out in a way that errand cannot edit at ${path.join('.')}`;
    const before = this.#parse(this.#text, 'cannot be read');
    const cleared = current === undefined ? this.#text : this.#format.remove(this.#text, path);
    const text = value === undefined ? cleared : this.#format.add(cleared, path, value);
    const after = this.#parse(text, cannotEdit);
    // Apart from the value at `path`, the file must mean the same before and after the edit.
    const restBefore = without(before, current === undefined ? [] : path);
    const restAfter = without(after, value === undefined ? [] : path);
    if (!isDeepStrictEqual(restBefore, restAfter)) throw this.#refusal(cannotEdit);
    this.#text = text;
    if (value !== undefined && !isDeepStrictEqual(this.get(path), value)) throw this.#refusal(cannotEdit);
    return true;
  }

  requireWritable(): Promise<void> {
    return this.#file.requireWritable();
  }

  async save({ deleteIfEmpty = false } = {}): Promise<void> {
    const isEmpty = deleteIfEmpty && /^\{\s*\}\s*$/.test(this.#text) && !(await lstat(this.path)).isSymbolicLink();
    await (isEmpty ? rm(this.path) : this.#file.write(this.#text));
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

/** A copy of `value` without what is at `path`. Empty containers are dropped too, because edits add and remove them. */
function without(value: unknown, path: KeyPath): unknown {
  if (!Array.isArray(value) && !isRecord(value)) return value ?? undefined;
  const kept = Object.entries(value)
    .filter(([key]) => path.length !== 1 || key !== String(path[0]))
    .map(([key, inner]) => [key, without(inner, key === String(path[0]) ? path.slice(1) : [])])
    .filter(([, inner]) => inner !== undefined);
  if (kept.length === 0) return undefined;
  return Array.isArray(value) ? kept.map(([, inner]) => inner) : Object.fromEntries(kept);
}

/** The file on disk behind a `SettingsDocument`. It belongs to another program. */
interface SettingsFile {
  /** The content without a byte order mark. Empty if the file does not exist yet. */
  text: string;
  /** Throws unless `write` can be expected to work. */
  requireWritable(): Promise<void>;
  /** Replaces the file atomically. Keeps its byte order mark, mode and owner, and any symbolic link to it. */
  write(text: string): Promise<void>;
}

async function openSettingsFile(path: string): Promise<SettingsFile> {
  const failTo = (verb: string) => (error: unknown) => {
    throw new ErrandError('invalid_settings', `Cannot ${verb} ${path}: ${messageOf(error)}`, { cause: error });
  };
  const content = await readUtf8(path).catch(failTo('read'));
  const bom = content.startsWith(BOM) ? BOM : '';
  return {
    text: content.slice(bom.length),
    requireWritable: () => access(path, constants.W_OK).catch(ignoreMissingFile).catch(failTo('write')),
    write: (text) => replaceFile(path, bom + text).catch(failTo('write')),
  };
}

async function readUtf8(path: string): Promise<string> {
  const bytes = await readFile(path).catch(ignoreMissingFile);
  const text = bytes?.toString() ?? '';
  // A file in another encoding would be damaged when its text is written back.
  if (bytes && (!bytes.equals(Buffer.from(text)) || text.includes('\0'))) throw new Error('it is not UTF-8 text');
  return text;
}

async function replaceFile(link: string, content: string): Promise<void> {
  const path = await followLinks(link);
  const before = await stat(path).catch(ignoreMissingFile);
  const temporary = `${path}.${randomBytes(4).toString('hex')}.tmp`;
  makeFolders(dirname(path));
  // Users often add keys to these files, so a new file is readable only by its owner.
  const file = await open(temporary, 'wx', 0o600);
  try {
    await file.writeFile(content);
    if (before && process.getuid?.() === 0) await file.chown(before.uid, before.gid);
    if (before) await file.chmod(before.mode);
    await file.sync();
    await rename(temporary, path);
  } finally {
    await file.close();
    await rm(temporary, { force: true });
  }
}

/** Follows symbolic links. Unlike `realpath`, this also works when the last link's target does not exist yet. */
async function followLinks(path: string): Promise<string> {
  const link = await readlink(path).catch(() => undefined);
  return link === undefined ? path : followLinks(resolve(await realpath(dirname(path)), link));
}

function ignoreMissingFile(error: unknown): undefined {
  if (codeOf(error) !== 'ENOENT') throw error;
}
