import { readlink, realpath } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, sep } from 'node:path';
import { codeOf } from '../../core/errors.ts';

const MOST_LINKS = 40;

/** Where an absolute path leads with every link followed, even if it, or a link's target, does not exist yet. */
export async function realPathOf(path: string, links = 0): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' || links > MOST_LINKS) throw error;
  }
  const parent = await realPathOf(dirname(path), links);
  const entry = join(parent, basename(path));
  const target = await readlink(entry).catch(() => undefined);
  return target === undefined ? entry : realPathOf(from(parent, target), links + 1);
}

/** Unlike `resolve`, this leaves `..` alone: after a link, only the file system knows where it leads. */
export function from(folder: string, path: string): string {
  return isAbsolute(path) ? path : folder + sep + path;
}
