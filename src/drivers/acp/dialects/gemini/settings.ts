// What Gemini CLI's own settings files say, as far as errand must know it before the program starts.

import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { parse } from 'jsonc-parser';
import { ancestorsOf } from '../../../../config/folders.ts';
import { expandHome } from '../../../../config/home.ts';
import type { ProgramContext } from '../../../../core/driver.ts';
import type { Environment } from '../../../../core/settings.ts';
import { isFolder } from '../../../../processes/folders.ts';
import { at } from '../../../shared/fields.ts';
import { findProjectFiles, folderTrust } from '../../../shared/folder-trust.ts';
import { userHome } from '../../../shared/launch-settings.ts';
import { requireInsideProject } from '../project-links.ts';
import { isListedAsTrusted } from '../settings-files.ts';

const SYSTEM_FOLDER = process.platform === 'darwin' ? '/Library/Application Support/GeminiCli' : '/etc/gemini-cli';
const ENV_FILES = ['.gemini/.env', '.env'];

interface Layer {
  file: string;
  value: unknown;
  outranksUser: boolean;
}

export interface GeminiSettings {
  /** The user has trusted the task's folder, in errand or in Gemini CLI. */
  trusted: boolean;
  /** The files that Gemini CLI would load for the task's folder, and must not. */
  untrustedFiles: string[];
  /** The same files, if the folder is trusted. Gemini CLI loads them only if it starts there. */
  trustedFiles: string[];
  /** The settings files that apply, the lowest in rank first. */
  layers: Layer[];
  /** The environment, filled up from the `.env` file that applies. */
  env: Environment;
  /** The files and folders that hold the user's policies, and those that hold an administrator's. */
  policyPaths: string[];
  adminPolicyPaths: string[];
  /** The names of the notes that Gemini CLI loads by itself. */
  notesNames: string[];
}

export function geminiHome(context: ProgramContext): string {
  return join(context.env.GEMINI_CLI_HOME || userHome(context), '.gemini');
}

export async function readSettings(context: ProgramContext): Promise<GeminiSettings> {
  const { env, folder } = context;
  const home = geminiHome(context);
  const systemFile = env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(SYSTEM_FOLDER, 'settings.json');
  const defaultsFile = env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || join(dirname(systemFile), 'system-defaults.json');
  const [defaults, user, system] = await Promise.all([
    readLayer(defaultsFile, false),
    readLayer(join(home, 'settings.json'), false),
    readLayer(systemFile, true),
  ]);
  const trusted = folderTrust(context).trusted || (await geminiTrusts(context, [defaults, user, system]));

  // Gemini CLI reads settings only in its own folder, but takes the nearest `.env` file from any folder above.
  const usersEnvFiles = ENV_FILES.map((name) => join(dirname(home), name));
  const envFile = ancestorsOf(folder)
    .flatMap((place) => ENV_FILES.map((name) => join(place, name)))
    .find((path) => existsSync(path) && !isFolder(path));
  const projectFile = join(folder, '.gemini/settings.json');
  const projectFiles = [projectFile, envFile ?? projectFile].filter(
    (path) => existsSync(path) && ![user.file, ...usersEnvFiles].includes(path),
  );
  const project = trusted && projectFiles.includes(projectFile) ? [await readLayer(projectFile, true)] : [];
  const layers = [defaults, user, ...project, system];
  const appliedEnvFile = (trusted && envFile) || usersEnvFiles.find(existsSync);

  const notesNames = ['GEMINI.md', ...layers.flatMap(({ value }) => textsAt(value, 'context.fileName'))];
  // Gemini CLI cannot be kept from loading its notes, and it follows a link to any file.
  if (!trusted) requireInsideProject(context, findProjectFiles(context, notesNames));
  const pathsAt = (key: string) =>
    layers.flatMap(({ value }) => textsAt(value, key)).map((path) => resolve(folder, expandPath(path, context)));
  return {
    trusted,
    untrustedFiles: trusted ? [] : projectFiles,
    trustedFiles: trusted ? projectFiles : [],
    layers,
    env: { ...parseEnv(await readOrEmpty(appliedEnvFile ?? '')), ...env },
    policyPaths: [...new Set([join(home, 'policies'), ...pathsAt('policyPaths')])],
    adminPolicyPaths: [join(SYSTEM_FOLDER, 'policies'), ...pathsAt('adminPolicyPaths')],
    notesNames,
  };
}

/** Reads a setting that may be one text or a list of them. */
export function textsAt(value: unknown, path: string): string[] {
  return [at(value, path)].flat().filter((item) => typeof item === 'string');
}

/** A damaged file is read as far as it goes. Gemini CLI itself then refuses to start, and says why. */
async function readLayer(file: string, outranksUser: boolean): Promise<Layer> {
  return { file, value: parse(await readOrEmpty(file)), outranksUser };
}

export function readOrEmpty(file: string): Promise<string> {
  return readFile(file, 'utf8').catch(() => '');
}

function expandPath(path: string, context: ProgramContext): string {
  const filled = path.replace(/\$\{?(\w+)\}?/g, (written, name: string) => context.env[name] ?? written);
  return expandHome(filled, dirname(geminiHome(context)));
}

/**
 * Follows Gemini CLI's own order: its variables, the switch in its settings, and the longest rule in its list. The
 * variable can only take trust away, because a Gemini CLI that calls errand passes on its trust in its own folder.
 */
async function geminiTrusts(context: ProgramContext, layers: Layer[]): Promise<boolean> {
  const { env } = context;
  if (env.GEMINI_RESTRICTED_MODE === 'true' || env.GEMINI_CLI_TRUST_WORKSPACE === 'false') return false;
  const switches = layers.map(({ value }) => at(value, 'security.folderTrust.enabled'));
  if (switches.findLast((value) => value !== undefined) === false) return true;

  const file = env.GEMINI_CLI_TRUSTED_FOLDERS_PATH || join(geminiHome(context), 'trustedFolders.json');
  return isListedAsTrusted(file, folderTrust(context).folder);
}
