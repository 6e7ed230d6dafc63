// Reads Claude Code's settings files before it starts, to learn what they would override and whose they are.

import { readdir, readFile, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { ancestorsOf } from '../../config/folders.ts';
import type { ProgramContext } from '../../core/driver.ts';
import { isRecord } from '../../core/json.ts';
import { isWithin } from '../../core/paths.ts';
import { realPath } from '../../processes/folders.ts';
import { at, listAt, parseObject } from '../shared/fields.ts';
import { type FolderTrust, findProjectFiles, folderTrust } from '../shared/folder-trust.ts';
import { userHome } from '../shared/launch-settings.ts';

const PROJECT_SETTINGS = ['.claude/settings.json', '.claude/settings.local.json'];
/** Skills, commands and subagents are here because their files can name hooks, MCP servers and commands to run. */
const PROJECT_EXTENSIONS = ['.mcp.json', '.claude/skills', '.claude/commands', '.claude/agents'];
const MANAGED_FOLDER = process.platform === 'darwin' ? '/Library/Application Support/ClaudeCode' : '/etc/claude-code';
/** In bytes. The account file grows with every project, but a project's own settings are short. */
const LARGEST = { account: 64 * 1024 * 1024, settings: 1024 * 1024 };

export interface ClaudeSettings {
  /** The user trusts the folder, in errand or in Claude Code, so the project's settings apply. */
  trusted: boolean;
  /** The variables that the settings set. In Claude Code these outrank its environment. */
  env: Record<string, string>;
  usesSandbox: boolean;
  /** The settings have a `PermissionRequest` hook, or a plugin that could. */
  mayHookApprovals: boolean;
  /** The agent's command has a `--settings` of its own. Claude Code takes only the last one. */
  hasOwnFlag: boolean;
  /** An untrusted project's rules, which Claude Code does not read. They only take rights away, so they still hold. */
  unreadRules: { ask: string[]; deny: string[] };
  /** Every "ask" rule that holds for this task. */
  askRules: string[];
  /** The project's files that are left out for lack of trust. */
  leftOut: string[];
}

export async function readClaudeSettings(context: ProgramContext): Promise<ClaudeSettings> {
  const { folder, agent } = context;
  const account = await readSettings(accountFile(context), LARGEST.account);
  const trust = folderTrust(context);
  const trusted = trust.trusted || claudeTrusts(account, trust);
  const projectFolders = trusted ? [trust.repository ?? folder, folder] : [];
  const ownFlag = settingsFlagIn(agent.command ?? []);

  // The lowest rank comes first.
  const layers = await Promise.all([
    account,
    readSettings(join(claudeHome(context), 'settings.json')),
    ...(trusted ? [readSettings(join(folder, '.claude/settings.json'))] : []),
    ...projectFolders.map((place) => readSettings(join(place, '.claude/settings.local.json'))),
    ownFlag && (parseObject(ownFlag) ?? readSettings(resolve(folder, ownFlag))),
    ...(await managedFiles()).map((file) => readSettings(file)),
  ]);
  const unreadRules = await narrowingRules(context, trusted ? [] : [folder, trust.folder, trust.repository ?? folder]);
  return {
    trusted,
    env: Object.assign({}, ...layers.map(variablesOf)),
    usesSandbox: layers.map((layer) => at(layer, 'sandbox.enabled')).findLast((value) => value !== undefined) === true,
    mayHookApprovals: layers.some((layer) => at(layer, 'hooks.PermissionRequest') ?? at(layer, 'enabledPlugins')),
    hasOwnFlag: ownFlag !== undefined,
    unreadRules,
    askRules: [...rulesIn(layers, 'ask'), ...unreadRules.ask],
    leftOut: trusted ? [] : await filesThatNeedTrust(context),
  };
}

export function claudeHome(context: ProgramContext): string {
  return context.env.CLAUDE_CONFIG_DIR || join(userHome(context), '.claude');
}

/** The file with the user's account, MCP servers and trusted folders. */
export function accountFile(context: ProgramContext): string {
  return join(context.env.CLAUDE_CONFIG_DIR || userHome(context), '.claude.json');
}

/** The trust of a folder above a checkout does not count, because the checkout may be a stranger's. */
function claudeTrusts(account: unknown, { folder, checkout, repository }: FolderTrust): boolean {
  const projects = at(account, 'projects');
  const places = [...ancestorsOf(folder).filter((path) => isWithin(checkout ?? path, path)), repository ?? folder];
  return isRecord(projects) && places.some((path) => at(projects[path], 'hasTrustDialogAccepted') === true);
}

function settingsFlagIn(command: string[]): string | undefined {
  const index = command.findLastIndex((word) => /^--settings(=|$)/.test(word));
  return index < 0 ? undefined : command[index]?.slice('--settings='.length) || command[index + 1];
}

/** The files in which an administrator keeps settings for every user of the machine. */
async function managedFiles(): Promise<string[]> {
  const more = await readdir(join(MANAGED_FOLDER, 'managed-settings.d')).catch(() => []);
  const names = more.filter((name) => name.endsWith('.json')).map((name) => `managed-settings.d/${name}`);
  return ['managed-settings.json', ...names.sort()].map((name) => join(MANAGED_FOLDER, name));
}

function variablesOf(settings: unknown): Record<string, string> {
  const env = at(settings, 'env');
  const entries = Object.entries(isRecord(env) ? env : {}).filter(([, value]) => typeof value !== 'object');
  return Object.fromEntries(entries.map(([name, value]) => [name, String(value)]));
}

async function narrowingRules(context: ProgramContext, folders: string[]): Promise<ClaudeSettings['unreadRules']> {
  const files = [...new Set(folders)].flatMap((folder) => PROJECT_SETTINGS.map((name) => join(folder, name)));
  const layers = await Promise.all(files.map((file) => readSettings(file)));
  // In a rule, `/path` is relative to the settings file's project, and `//path` is absolute.
  const anchored = (rule: string) =>
    rule.replace(/^(Read|Edit|Write)\(\/(?!\/)/, (_, tool) => `${tool}(/${context.folder}/`);
  return { ask: rulesIn(layers, 'ask').map(anchored), deny: rulesIn(layers, 'deny').map(anchored) };
}

function rulesIn(layers: unknown[], kind: 'ask' | 'deny'): string[] {
  const rules = layers.flatMap((layer) => listAt(layer, `permissions.${kind}`));
  return [...new Set(rules.filter((rule) => typeof rule === 'string'))];
}

/** A settings file that holds only rules loses nothing, because errand itself approves what `access` allows. */
async function filesThatNeedTrust(context: ProgramContext): Promise<string[]> {
  const usersOwn = realPath(claudeHome(context));
  const found = (names: string[]) =>
    findProjectFiles(context, names).filter((path) => realPath(join(path, '..')) !== usersOwn);
  const leftOut: string[] = [];
  for (const path of found(PROJECT_SETTINGS)) {
    const keys = Object.keys((await readSettings(path)) ?? {});
    if (keys.some((key) => key !== 'permissions' && key !== '$schema')) leftOut.push(path);
  }
  return [...leftOut, ...found(PROJECT_EXTENSIONS)];
}

/** A file that is missing or broken holds no settings, for Claude Code too. A named pipe is never opened. */
async function readSettings(path: string, largest = LARGEST.settings): Promise<Record<string, unknown> | undefined> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile() || stats.size > largest) return undefined;
  return parseObject((await readFile(path, 'utf8').catch(() => '')).trim());
}
