import { accessSync, constants, realpathSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { codeOf, ErrandError, messageOf } from '../core/errors.ts';

/** Returns the real path of a folder that can be entered, or throws. `subject` is what the error calls the folder. */
export function requireFolder(path: string, subject: string): string {
  let problem = 'is a file, not a folder';
  try {
    if (statSync(path).isDirectory()) {
      accessSync(path, constants.X_OK);
      return realpathSync.native(path);
    }
  } catch (error) {
    const isMissing = ['ENOENT', 'ENOTDIR'].includes(codeOf(error) ?? '');
    problem = isMissing ? 'does not exist' : `cannot be opened (${codeOf(error) ?? messageOf(error)})`;
  }
  throw new ErrandError('invalid_input', `${subject} ${path} ${problem}.`);
}

/** Lists the folder itself, then each folder above it. */
export function ancestorsOf(folder: string): string[] {
  const parent = dirname(folder);
  return parent === folder ? [folder] : [folder, ...ancestorsOf(parent)];
}
