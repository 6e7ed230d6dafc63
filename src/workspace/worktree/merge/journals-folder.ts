import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { errandHome } from '../../../config/home.ts';
import type { Environment } from '../../../core/settings.ts';

/** Holds a journal for each merge that is under way or was cut off. */
export function journalsFolder(env: Environment): string {
  return join(errandHome(env), 'merges');
}

/** Newest first. */
export function journalFiles(env: Environment): string[] {
  const folder = journalsFolder(env);
  const names = existsSync(`${folder}/.`) ? readdirSync(folder) : [];
  return names
    .sort()
    .reverse()
    .map((name) => join(folder, name));
}
