import { statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { codeOf, ErrandError, messageOf } from '../core/errors.ts';
import type { Duration } from '../core/requests.ts';
import type { AgentEntry, Environment, McpServerEntry } from '../core/settings.ts';
import { type ClusterSettings, clusterSettings } from './cluster.ts';
import { parseDocuments } from './documents/parse.ts';
import { SETTINGS_FILE } from './limits.ts';
import { omit } from './objects.ts';
import { ALIASES, CALL_OPTIONS, type Options, STANDING_OPTIONS } from './options.ts';
import { isOmitted, namedMap, record } from './reading/records.ts';
import { commandLine, commandWords, urlTemplate, variables } from './reading/secrets.ts';
import { bytes, count, duration, InputPosition, type Reader, text, word, words } from './reading/values.ts';
import { readTextFile } from './text-file.ts';

/** One entry under `agents`: what the agent is, and any settings for its tasks. */
export interface AgentSettings extends Omit<Options, 'cwd' | 'agent'>, Partial<Omit<AgentEntry, 'name' | 'preset'>> {
  fallback?: string[];
}

interface FileSettings extends Omit<Options, 'cwd'> {
  agents?: Record<string, AgentSettings>;
}

export interface ProjectSettings extends FileSettings {
  name?: string;
  accept_from?: string[];
}

export interface UserSettings extends FileSettings {
  cluster?: ClusterSettings;
  max_processes?: number;
  retention?: { age?: Duration; size?: number };
}

const SETTINGS = omit({ ...CALL_OPTIONS, ...STANDING_OPTIONS }, ['cwd']);
const SPELLING = {
  aliases: ALIASES,
  mayBeEmpty: ['accept_from', 'env_allow', 'worktree_dependencies', 'worktree_include'],
};

const serverFields = record(
  {
    command: commandLine,
    args: commandWords,
    env: variables,
    url: urlTemplate,
    headers: variables,
  },
  { ignored: ['type'] },
);

/** Also reads the `command` and `args` form that other MCP hosts use, so that an entry can be pasted. */
const mcpServer: Reader<McpServerEntry> = (value, place) => {
  const { command, args, env, url, headers } = serverFields(value, place);
  if (command && !url && !headers) return { command: [...command, ...(args ?? [])], ...(env && { env }) };
  if (url && !command && !args && !env) return { url, ...(headers && { headers }) };
  return place.fail(`${place.name} needs either a command (with any env) or a url (with any headers).`);
};

const agentFields = record<AgentSettings>(
  {
    driver: word,
    command: commandLine,
    description: text,
    instructions: text,
    mcp_servers: namedMap(mcpServer),
    transcript: word,
    pool: word,
    project: word,
    context_window: count(1),
    fallback: words,
    ...omit(SETTINGS, ['agent']),
  },
  SPELLING,
);

/** A part of an address. */
export const addressPart: Reader<string> = (value, place) => {
  const name = word(value, place);
  return /^[^/,]{1,100}$/.test(name) ? name : place.expected('a short name without "/" or ","', name);
};

const agents: Reader<Record<string, AgentSettings>> = (value, place) => {
  const entries = namedMap((entry, at) => (isOmitted(entry) ? {} : agentFields(entry, at)))(value, place);
  for (const name of Object.keys(entries)) addressPart(name, place.at(name));
  return entries;
};

const IN_USER_FILE = "is for the whole machine. Put it in config.yaml in errand's home.";
const IN_PROJECT_FILE = "is for one project. Put it in that project's errand.yaml.";

export const projectSettings = record<ProjectSettings>(
  { name: addressPart, accept_from: words, agents, ...SETTINGS },
  { ...SPELLING, misplaced: { cluster: IN_USER_FILE, max_processes: IN_USER_FILE, retention: IN_USER_FILE } },
);

export const userSettings = record<UserSettings>(
  {
    agents,
    cluster: clusterSettings,
    max_processes: count(1),
    retention: record({ age: duration, size: bytes }),
    ...SETTINGS,
  },
  { ...SPELLING, misplaced: { name: IN_PROJECT_FILE, accept_from: IN_PROJECT_FILE } },
);

/** The settings that `ERRAND_<NAME>` variables give. What describes one piece of work has no variable. */
export function readEnvironment(env: Environment): Options {
  const place = new InputPosition({ code: 'invalid_settings' });
  const options: Record<string, unknown> = {};
  for (const [key, read] of Object.entries(omit(SETTINGS, ['worktree', 'verify', 'output_schema']))) {
    const aliases = Object.entries(ALIASES).flatMap(([alias, target]) => (target === key ? alias : []));
    const variable = [key, ...aliases]
      .map((name) => `ERRAND_${name.toUpperCase()}`)
      .find((name) => !isOmitted(env[name]));
    if (variable) options[key] = read(env[variable], place.at(variable));
  }
  return options;
}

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
  // Reading a pipe by that name would wait for ever.
  if (stats && !stats.isFile()) throw new ErrandError('invalid_settings', `${path} is not a regular file.`);
  return stats !== undefined;
}
