import { statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { codeOf, ErrandError, messageOf } from '../core/errors.ts';
import { parseDocuments } from './documents/parse.ts';
import { SETTINGS_FILE } from './limits.ts';
import { Place, type Reader } from './reading/place.ts';
import { type ProjectSettings, projectSettings, type UserSettings, userSettings } from './settings-keys.ts';
import { readTextFile } from './text-file.ts';

export const PROJECT_FILE = 'errand.yaml';

/** `config.yaml` in errand's home. A missing file sets nothing. */
export function readUserSettings(home: string): Promise<UserSettings> {
  return readSettingsFile(join(home, 'config.yaml'), userSettings);
}

/** `errand.yaml` in a project's folder. A missing file sets nothing. */
export function readProjectSettings(folder: string): Promise<ProjectSettings> {
  return readSettingsFile(join(folder, PROJECT_FILE), projectSettings);
}

async function readSettingsFile<T>(path: string, read: Reader<Partial<T>>): Promise<Partial<T>> {
  if (!isPresent(path)) {
    const misnamed = path.replace(/yaml$/, 'yml');
    if (!isPresent(misnamed)) return {};
    throw new ErrandError('invalid_settings', `${misnamed} is not read under that name. Rename it ${basename(path)}.`);
  }
  const text = await readTextFile(path, dirname(path), SETTINGS_FILE).catch((error: ErrandError) => {
    throw error.code === 'invalid_input' ? new ErrandError('invalid_settings', error.message) : error;
  });
  const [document, extra] = await parseDocuments(text, path, 'invalid_settings');
  if (extra) {
    const problem = 'a second document starts here. Remove the "---" above it.';
    throw new ErrandError('invalid_settings', `${path}, line ${extra.lineOf([])}: ${problem}`);
  }
  if (!document) return {};
  return read(document.value, new Place({ code: 'invalid_settings', file: { name: path, lineOf: document.lineOf } }));
}

function isPresent(path: string): boolean {
  let stats: ReturnType<typeof statSync>;
  try {
    stats = statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (codeOf(error) === 'ENOTDIR') return false;
    throw new ErrandError('invalid_settings', `Cannot read ${path}: ${messageOf(error)}.`);
  }
  // Reading a pipe by that name would wait for ever.
  if (stats && !stats.isFile()) throw new ErrandError('invalid_settings', `${path} is not a regular file.`);
  return stats !== undefined;
}
