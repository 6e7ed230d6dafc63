import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { errandHome } from '../../../config/home.ts';
import type { Environment } from '../../../core/settings.ts';

/** The folder that holds a journal for each merge that is running or was interrupted. */
export function journalsFolder(env: Environment): string {
  return join(errandHome(env), 'merges');
}

/** The paths of the files in that folder, newest first. */
export function journalFiles(env: Environment): string[] {
  const folder = journalsFolder(env);
  const names = existsSync(`${folder}/.`) ? readdirSync(folder) : [];
  return names
    .sort()
    .reverse()
    .map((name) => join(folder, name));
}
