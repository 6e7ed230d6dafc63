import { existsSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';

/** `mkdir -p`. Node's `recursive` option retries for ever where a folder that exists takes no new ones, as in /proc. */
export function makeFolders(path: string, mode?: number): void {
  const parent = dirname(path);
  if (parent !== path && !existsSync(parent)) makeFolders(parent, mode);
  try {
    mkdirSync(path, { mode });
  } catch (error) {
    // With the dot, a file of that name does not count.
    if (!existsSync(`${path}/.`)) throw error;
  }
}
