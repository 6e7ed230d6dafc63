import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import type { Environment } from '../core/settings.ts';

const DEFAULT_PATH = '/usr/bin:/bin';

/** The absolute path of the program that a shell with this environment and folder would run. */
export function findProgram(name: string, { env, cwd }: { env: Environment; cwd: string }): string | undefined {
  const folders = name.includes('/') ? [''] : (env.PATH ?? DEFAULT_PATH).split(delimiter);
  return folders.map((folder) => resolve(cwd, folder, name)).find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
