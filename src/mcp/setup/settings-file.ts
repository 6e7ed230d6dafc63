import { randomBytes } from 'node:crypto';
import { access, constants, open, readFile, readlink, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { codeOf, ErrandError, messageOf } from '../../core/errors.ts';
import { makeFolders } from '../../disk/folders.ts';

const BOM = '\uFEFF';

/** Another program's settings file. */
export interface SettingsFile {
  /** Without its BOM. Empty if there is no file yet. */
  text: string;
  /** Throws unless `write` can be expected to work. */
  requireWritable(): Promise<void>;
  /** Replaces the file in one step, and keeps its BOM, mode and owner, and any link that leads to it. */
  write(text: string): Promise<void>;
}

export async function openSettingsFile(path: string): Promise<SettingsFile> {
  const explain = (verb: string) => (error: unknown) => {
    throw new ErrandError('invalid_settings', `Cannot ${verb} ${path}: ${messageOf(error)}`, { cause: error });
  };
  const content = await readUtf8(path).catch(explain('read'));
  const bom = content.startsWith(BOM) ? BOM : '';
  return {
    text: content.slice(bom.length),
    requireWritable: () => access(path, constants.W_OK).catch(unlessMissing).catch(explain('write')),
    write: (text) => replaceFile(path, bom + text).catch(explain('write')),
  };
}

async function readUtf8(path: string): Promise<string> {
  const bytes = await readFile(path).catch(unlessMissing);
  const text = bytes?.toString() ?? '';
  // Anything else would be damaged by writing it back.
  if (bytes && (!bytes.equals(Buffer.from(text)) || text.includes('\0'))) throw new Error('it is not UTF-8 text');
  return text;
}

async function replaceFile(link: string, content: string): Promise<void> {
  const path = await targetOf(link);
  const before = await stat(path).catch(unlessMissing);
  const draft = `${path}.${randomBytes(4).toString('hex')}.tmp`;
  makeFolders(dirname(path));
  // These files often come to hold keys, so a new one is private.
  const file = await open(draft, 'wx', 0o600);
  try {
    await file.writeFile(content);
    if (before && process.getuid?.() === 0) await file.chown(before.uid, before.gid);
    if (before) await file.chmod(before.mode);
    await file.sync();
    await rename(draft, path);
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
}

/** Where a path leads, even if nothing is there yet. */
async function targetOf(path: string): Promise<string> {
  const link = await readlink(path).catch(() => undefined);
  return link === undefined ? path : targetOf(resolve(await realpath(dirname(path)), link));
}

function unlessMissing(error: unknown): undefined {
  if (codeOf(error) !== 'ENOENT') throw error;
}
