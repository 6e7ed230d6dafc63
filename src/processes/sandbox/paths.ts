import { mkdirSync, realpathSync, statSync } from 'node:fs';

/** Undefined for a path that is missing or cannot be reached. */
export function realPath(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

export function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
}

/** Only what exists can have a rule. A folder whose parent is missing or read-only is left out. */
export function makeWherePossible(folders: string[], mode?: number): void {
  for (const folder of folders.filter((path) => !realPath(path))) {
    try {
      mkdirSync(folder, { mode });
    } catch {
      // Nothing could make it from inside the sandbox either.
    }
  }
}
