import { variablesToForward } from '../../compose/forwarded-variables.ts';
import { projectFolders } from '../../config/projects/locate.ts';
import type { Access } from '../../core/access.ts';
import { ErrandError } from '../../core/errors.ts';
import { isRecord, type Json, type JsonObject } from '../../core/json.ts';
import type { Environment } from '../../core/settings.ts';
import { SERVER_NAME } from '../host-files.ts';
import type { McpHost } from '../hosts.ts';
import type { Format } from './formats/format.ts';
import { json } from './formats/json.ts';
import { findObstacles } from './obstacles/index.ts';
import { type HostRegistration, LONGEST_WAIT, registrationOf } from './registrations.ts';
import { SettingsDocument } from './settings-document.ts';
import { applyWakeSetting, wakeSettingsOf } from './waking.ts';

export interface SetupOptions {
  env: Environment;
  /** The folder whose project settings are checked too. */
  cwd: string;
  /** The folder under which administrators' settings are looked for. The default is `/`. */
  systemRoot?: string;
  /** Node and errand's script, as absolute paths. */
  launcher: { node: string; script: string };
  access?: Access;
  /** Further variables to forward, by name. */
  forward?: string[];
  /** Whether errand may wake the host's idle sessions. False also takes out what an earlier setup added for that. */
  wake?: boolean;
  remove?: boolean;
  dryRun?: boolean;
}

export interface SetupResult {
  host: McpHost;
  dry_run: boolean;
  files: FileChange[];
  /** The host's own settings that keep errand from loading, or from being used. Setup leaves them as they are. */
  warnings: string[];
}

export interface FileChange {
  path: string;
  change: 'added' | 'updated' | 'removed' | 'unchanged';
  /** Where in the file, such as `mcpServers.errand`. */
  setting: string;
  /**
   * What errand writes there. Whatever the user added to the entry is kept, but left out here, as it may hold a key.
   */
  value?: Json;
}

type Edit = FileChange & { document: SettingsDocument; deleteIfEmpty?: boolean };

/** Gives the same document each time for one file, so that several edits of it add up. */
type Open = (path: string, format: Format) => Promise<SettingsDocument>;

/** Registers `errand mcp` with a host, or removes it. No file is written until all of them have been checked. */
export async function setUp(host: McpHost, options: SetupOptions): Promise<SetupResult> {
  const badName = options.forward?.find((name) => !/^[A-Za-z_]\w*$/.test(name));
  if (badName !== undefined) {
    throw new ErrandError(
      'invalid_input',
      `--env takes the name of a variable, with no value: ${badName.split('=')[0]}`,
    );
  }
  const registration = registrationOf(host, options.env);
  const documents = new Map<string, SettingsDocument>();
  const open: Open = async (path, format) => {
    const document = documents.get(path) ?? (await SettingsDocument.open(path, format));
    documents.set(path, document);
    return document;
  };
  const edits = [
    ...(await editServers(host, registration, open, options)),
    ...(await editApproval(registration, open, options)),
    ...(await editWaking(host, open, options)),
  ];
  const changed = new Map(edits.filter(({ document }) => document.changed).map((edit) => [edit.document, edit]));
  for (const document of changed.keys()) await document.requireWritable();
  if (!options.dryRun) for (const [document, { deleteIfEmpty }] of changed) await document.save({ deleteIfEmpty });
  const files = edits.map(({ document, deleteIfEmpty, ...change }) => change);
  const warnings = options.remove ? [] : obstaclesTo(host, registration, files[0]?.value, options);
  return { host, dry_run: options.dryRun ?? false, files, warnings };
}

function obstaclesTo(host: McpHost, registration: HostRegistration, entry: Json | undefined, options: SetupOptions) {
  const { env, cwd, systemRoot = '/', wake = true } = options;
  const command = isJsonObject(entry) ? commandOf(entry) : [];
  return findObstacles(host, {
    env,
    cwd,
    projectFolders: projectFolders(cwd),
    systemRoot,
    registration,
    command,
    wake,
  });
}

async function editServers(
  host: McpHost,
  registration: HostRegistration,
  open: Open,
  options: SetupOptions,
): Promise<Edit[]> {
  const { paths, format, section, entry } = registration;
  const key = [section, SERVER_NAME];
  const documents = await Promise.all(paths.map((path) => open(path, format)));
  const registered = documents.filter((document) => document.get(key) !== undefined);
  // Every file that already lists errand is edited. If none does, the host's preferred file is.
  const targets = registered.length > 0 ? registered : documents.slice(0, 1);
  const variables = [...new Set([...(await variablesToForward(options.env)), ...(options.forward ?? [])])];
  return targets.map((document) => {
    const existing = document.get(key);
    const current = isJsonObject(existing) ? existing : {};
    const { node, script } = options.launcher;
    const args = [script, 'mcp', ...flagsFor(host, current, options)];
    const value = options.remove ? undefined : entry({ program: node, args, variables });
    const changed = document.set(key, value && mergeEntries(current, value));
    return editOf(document, key, { existed: existing !== undefined, changed }, value);
  });
}

async function editApproval({ approval }: HostRegistration, open: Open, { remove }: SetupOptions): Promise<Edit[]> {
  if (!approval) return [];
  const { path, list, item } = approval;
  const document = await open(path, json);
  const found = document.get(list);
  const items = Array.isArray(found) ? found : [];
  const index = items.includes(item) ? items.indexOf(item) : items.length;
  const value = remove ? undefined : item;
  const changed = document.set([...list, index], value);
  return [editOf(document, list, { existed: index < items.length, changed }, value)];
}

async function editWaking(host: McpHost, open: Open, options: SetupOptions): Promise<Edit[]> {
  const isWanted = !options.remove && options.wake !== false;
  const edits: Edit[] = [];
  for (const setting of wakeSettingsOf(host, options.env, options.launcher)) {
    const document = await open(setting.path, setting.format);
    const effect = applyWakeSetting(document, setting, isWanted);
    const edit = editOf(document, setting.key, effect, isWanted ? setting.value : undefined);
    if (effect.existed || effect.changed) edits.push({ ...edit, deleteIfEmpty: setting.isOwnFile });
  }
  return edits;
}

interface Effect {
  existed: boolean;
  changed: boolean;
}

function editOf(document: SettingsDocument, key: string[], effect: Effect, value: Json | undefined): Edit {
  return { document, path: document.path, change: changeOf(effect, value), setting: key.join('.'), value };
}

function changeOf({ existed, changed }: Effect, value: Json | undefined): FileChange['change'] {
  if (!changed) return 'unchanged';
  if (value === undefined) return 'removed';
  return existed ? 'updated' : 'added';
}

/**
 * The flags for `errand mcp`. Existing flags are kept, so that a second setup never lifts a cap such as `--access
 * read`.
 */
function flagsFor(host: McpHost, entry: JsonObject, { access, wake }: SetupOptions): string[] {
  const words = commandOf(entry).filter((word) => word !== '--no-wake');
  const flags = words.includes('mcp') ? words.slice(words.indexOf('mcp') + 1) : [];
  const indexOf = (flag: string) => flags.findIndex((word) => word.split('=')[0] === flag);
  if (indexOf('--host') === -1) flags.push('--host', host);
  if (indexOf('--wait') === -1) flags.push('--wait', LONGEST_WAIT);
  if (access) {
    const index = indexOf('--access');
    if (index === -1) flags.push('--access', access);
    // The existing flag is either two words, or the one word `--access=LEVEL`.
    else flags.splice(index, flags[index] === '--access' ? 2 : 1, '--access', access);
  }
  // Taking errand's settings out is not enough, since the user may have set the same for reasons of their own.
  if (wake === false) flags.push('--no-wake');
  return flags;
}

function commandOf({ command, args }: JsonObject): string[] {
  return [command, args].flat().filter((word) => typeof word === 'string');
}

/** errand's values replace those in the current entry, but the keys and variables that the user added are kept. */
function mergeEntries(current: JsonObject, ours: JsonObject): JsonObject {
  const entry = { ...current, ...ours };
  if (isJsonObject(current.env) && isJsonObject(ours.env)) entry.env = { ...ours.env, ...current.env };
  if (Array.isArray(current.env_vars) && Array.isArray(ours.env_vars)) {
    entry.env_vars = [...new Set([...current.env_vars, ...ours.env_vars])];
  }
  return entry;
}

function isJsonObject(value: Json | undefined): value is JsonObject {
  return isRecord(value);
}
