// Reads the settings that stand outside any call: the user's file, a project's file and the environment.

import { statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { codeOf, ErrandError, messageOf } from '../core/errors.ts';
import { byName, settingsAt } from '../core/settings/lists.ts';
import type { Environment, Options, OptionsAt } from '../core/settings.ts';
import { parseDocuments } from './documents/parse.ts';
import { SETTINGS_FILE } from './limits.ts';
import { PROJECT_FILE } from './projects/locate.ts';
import { isOmitted } from './reading/records.ts';
import { readerOf, settingsRecord } from './reading/settings.ts';
import { InputPosition, type Reader } from './reading/values.ts';
import { readTextFile } from './text-file.ts';

export type ProjectSettings = OptionsAt<'project'>;
export type UserSettings = OptionsAt<'user'>;

export const projectSettings = settingsRecord<ProjectSettings>(settingsAt('project'), {
  misplaced: byName(onlyIn('user'), () => "is for the whole machine. Put it in config.yaml in errand's home."),
});

export const userSettings = settingsRecord<UserSettings>(settingsAt('user'), {
  misplaced: byName(onlyIn('project'), () => "is for one project. Put it in that project's errand.yaml."),
});

/** `config.yaml` in errand's home. A missing file sets nothing. */
export function readUserSettings(home: string): Promise<UserSettings> {
  return readSettingsFile(join(home, 'config.yaml'), userSettings);
}

/** `errand.yaml` in a project's folder. A missing file sets nothing. */
export function readProjectSettings(folder: string): Promise<ProjectSettings> {
  return readSettingsFile(join(folder, PROJECT_FILE), projectSettings);
}

/** The settings that `ERRAND_<NAME>` variables give. */
export function readEnvironment(env: Environment): Options {
  const position = new InputPosition({ code: 'invalid_settings' });
  const options: Record<string, unknown> = {};
  for (const setting of settingsAt('env')) {
    const variable = [setting.name, ...(setting.aliases ?? [])]
      .map((name) => `ERRAND_${name.toUpperCase()}`)
      .find((name) => !isOmitted(env[name]));
    if (variable) options[setting.name] = readerOf(setting)(env[variable], position.at(variable));
  }
  return options;
}

/** The settings that this file may hold and the other file may not. */
function onlyIn(file: 'user' | 'project') {
  const other = file === 'user' ? 'project' : 'user';
  return settingsAt(file).filter(({ where }) => !where.includes(other));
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
  return read(
    document.value,
    new InputPosition({ code: 'invalid_settings', file: { name: path, lineOf: document.lineOf } }),
  );
}

function isPresent(path: string): boolean {
  let stats: ReturnType<typeof statSync>;
  try {
    stats = statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (codeOf(error) === 'ENOTDIR') return false;
    throw new ErrandError('invalid_settings', `Cannot read ${path}: ${messageOf(error)}.`);
  }
  // If the path were a named pipe, reading it would wait for ever.
  if (stats && !stats.isFile()) throw new ErrandError('invalid_settings', `${path} is not a regular file.`);
  return stats !== undefined;
}
