// How errand starts Codex: its command line, its keys, and whether the project's own settings apply.

import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { getStaticTOMLValue, parseTOML } from 'toml-eslint-parser';
import type { DriverContext, ProgramContext } from '../../core/driver.ts';
import { isRecord } from '../../core/json.ts';
import { realPath } from '../../processes/folders.ts';
import { at, textAt } from '../shared/fields.ts';
import { type FolderTrust, findProjectFiles, folderTrust, projectFolders } from '../shared/folder-trust.ts';
import { programSecrets, userHome } from '../shared/launch-settings.ts';
import type { ProgramLaunch } from '../shared/program-session.ts';
import { credentialsOf, KEY_VARIABLE } from './provider.ts';

const ADMINISTRATORS_FILES = ['/etc/codex/config.toml', '/etc/codex/managed_config.toml'];

export interface CodexLaunch extends ProgramLaunch {
  /** The user has trusted the task's folder, in errand or in Codex. */
  trusted: boolean;
  /** A file of rules has one that asks a person about a command. */
  hasPromptRules: boolean;
}

export async function codexLaunch(context: DriverContext): Promise<CodexLaunch> {
  const { agent } = context;
  const { settings, trusted } = await readUserSettings(context);
  const { key, clouds } = credentialsOf(context, settings);
  const secrets = await programSecrets(context, {
    vendor: ['OPENAI_*', 'CODEX_*'],
    clouds,
    userSettings: settings,
    projectFiles: ['.codex/config.toml'],
    trusted,
  });
  const ruleFolders = [
    join(codexHome(context), 'rules'),
    '/etc/codex/rules',
    ...(trusted ? findProjectFiles(context, ['.codex/rules']) : []),
  ];
  return {
    command: [...(agent.command ?? []), 'app-server', ...(trusted ? trustFlags(context) : [])],
    env: { [KEY_VARIABLE]: key },
    secrets,
    // Codex confines its own commands, by the rules from `sandboxFor`. On macOS, sandboxes cannot be nested.
    confine: false,
    trusted,
    hasPromptRules: (await Promise.all(ruleFolders.map(readRules))).some((rules) => /["']prompt["']/.test(rules)),
  };
}

/** Codex's settings files, the user's own first, and whether the user trusts the task's folder. */
export async function readUserSettings(context: ProgramContext): Promise<{ settings: unknown[]; trusted: boolean }> {
  const userFiles = [join(codexHome(context), 'config.toml'), ...ADMINISTRATORS_FILES];
  const settings = await Promise.all(userFiles.map(readSettings));
  const trust = folderTrust(context);
  return { settings, trusted: trust.trusted || codexTrusts(trust, settings[0]) };
}

function codexHome(context: ProgramContext): string {
  return context.env.CODEX_HOME || join(userHome(context), '.codex');
}

async function readRules(folder: string): Promise<string> {
  const names = (await readdir(folder).catch(() => [])).filter((name) => name.endsWith('.rules'));
  return (await Promise.all(names.map((name) => readFile(join(folder, name), 'utf8').catch(() => '')))).join('\n');
}

/** Gives `undefined` for a file that is missing or broken. Codex itself reports a broken one when it starts. */
async function readSettings(path: string): Promise<unknown> {
  try {
    return getStaticTOMLValue(parseTOML(await readFile(path, 'utf8')));
  } catch {
    return undefined;
  }
}

/** As in Codex, the nearest entry decides. Codex cannot look a worktree of errand's up by the user's own paths. */
function codexTrusts({ folder, checkout, repository }: FolderTrust, settings: unknown): boolean {
  const projects = at(settings, 'projects');
  if (!isRecord(projects)) return false;
  const levels = [folder, checkout, repository].map((path) => path && textAt(projects[path], 'trust_level'));
  return levels.find(Boolean) === 'trusted';
}

/** Makes Codex trust the task's project for this run only. */
export function trustFlags({ folder }: ProgramContext): string[] {
  const paths = new Set(projectFolders(folder).map((path) => realPath(path) ?? path));
  const entries = [...paths].map((path) => `${JSON.stringify(path)}={trust_level="trusted"}`);
  return ['-c', `projects={${entries.join(',')}}`];
}
