// What Qwen Code's own settings files say, and the settings that errand puts above them for one run.

import { readFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { expandHome } from '../../../../config/home.ts';
import type { DriverContext, ProgramContext } from '../../../../core/driver.ts';
import { isRecord } from '../../../../core/json.ts';
import { looksSecret } from '../../../../core/secrets.ts';
import { isFolder } from '../../../../processes/folders.ts';
import { at, listAt } from '../../../shared/fields.ts';
import { findProjectFiles, folderTrust } from '../../../shared/folder-trust.ts';
import { userHome } from '../../../shared/launch-settings.ts';
import { addedServerNames } from '../../servers.ts';
import { merge } from '../opencode/settings.ts';
import { isListedAsTrusted, readJsonFile } from '../settings-files.ts';

const SYSTEM_FOLDER = process.platform === 'darwin' ? '/Library/Application Support/QwenCode' : '/etc/qwen-code';
/** What Qwen Code loads from a folder that it trusts. It follows the links and imports of notes to any file. */
const PROJECT_FILES = ['.qwen', '.env', '.agents/skills', 'QWEN.md'];
const USUAL_NOTES = ['QWEN.md', 'AGENTS.md'];

export interface QwenSettings {
  /** The user has trusted the task's folder, in errand or in Qwen Code. */
  trusted: boolean;
  /** The files that Qwen Code would load for the task's folder, and must not. */
  untrustedFiles: string[];
  /** The settings that apply, the lowest in rank first. The last are an administrator's. */
  layers: unknown[];
  defaultsFile: string;
  /** The secret variables that Qwen Code reads from the user's own files, and would pass on to its shell. */
  ownSecrets: string[];
  /** The names of the project's notes that Qwen Code loads by itself. */
  notesNames: string[];
}

export function qwenHome(context: ProgramContext): string {
  return resolve(context.folder, expandHome(context.env.QWEN_HOME || '~/.qwen', userHome(context)));
}

/** Where Qwen Code keeps its conversations. */
export function runtimeFolder(context: ProgramContext): string {
  return resolve(context.folder, expandHome(context.env.QWEN_RUNTIME_DIR || qwenHome(context), userHome(context)));
}

export async function readSettings(context: ProgramContext): Promise<QwenSettings> {
  const { env, folder } = context;
  const home = qwenHome(context);
  const systemFile = env.QWEN_CODE_SYSTEM_SETTINGS_PATH || join(SYSTEM_FOLDER, 'settings.json');
  const defaultsFile = env.QWEN_CODE_SYSTEM_DEFAULTS_PATH || join(dirname(systemFile), 'system-defaults.json');
  const [defaults, user, system] = await Promise.all(
    [defaultsFile, join(home, 'settings.json'), systemFile].map(readJsonFile),
  );
  const trust = folderTrust(context);
  const listFile = env.QWEN_CODE_TRUSTED_FOLDERS_PATH || join(home, 'trustedFolders.json');
  const trusted = trust.trusted || (await isListedAsTrusted(listFile, trust.folder));
  const project = trusted ? await readJsonFile(join(folder, '.qwen/settings.json')) : undefined;
  const layers = [defaults, user, project, system];

  const usersEnvFiles = [join(home, '.env'), join(userHome(context), '.env')];
  const envTexts = await Promise.all(usersEnvFiles.map((file) => readFile(file, 'utf8').catch(() => '')));
  const variables = [...envTexts.map(parseEnv), ...layers.map((layer) => at(layer, 'env'))].filter(isRecord);
  const projectFiles = findProjectFiles(context, PROJECT_FILES).filter(
    // A folder named `.env` is a virtualenv.
    (path) => ![home, ...usersEnvFiles].includes(path) && !(path.endsWith('/.env') && isFolder(path)),
  );
  const notesNames = [settingAt(layers, 'context.fileName') ?? USUAL_NOTES].flat().map(String);
  return {
    trusted,
    untrustedFiles: trusted ? [] : projectFiles,
    layers,
    defaultsFile,
    ownSecrets: variables.flatMap(Object.keys).filter((name) => looksSecret(name)),
    notesNames: trusted ? notesNames : [],
  };
}

/** The value that ranks highest. */
export function settingAt(layers: unknown[], path: string): unknown {
  return layers.map((layer) => at(layer, path)).findLast((value) => value !== undefined);
}

/** These take the place of an administrator's settings, which rank highest, so they include those. */
export function overriddenSettings(
  context: DriverContext,
  { layers, trusted }: QwenSettings,
  { asks, ...others }: { asks: string[]; model: object },
): unknown {
  const system = layers.at(-1);
  return merge(system, {
    security: { folderTrust: { enabled: true } },
    permissions: { ask: [...listAt(system, 'permissions.ask'), ...asks] },
    // These make requests of their own after the answer. Its memory would also keep errand's prompts as the user's wishes.
    memory: { enableManagedAutoMemory: false, enableManagedAutoDream: false, enableAutoSkill: false },
    ui: { enableFollowupSuggestions: false },
    agents: { crossSessionMessaging: false },
    // The model would otherwise have to search for a server's tools, without knowing that there are any.
    ...(addedServerNames(context).length > 0 && { tools: { toolSearch: { enabled: false } } }),
    // errand sends an untrusted folder's notes itself. This name leaves Qwen Code the user's own.
    ...(!trusted && { context: { fileName: 'QWEN.md' } }),
    ...others,
  });
}
