// The names and places in hosts' settings that `errand setup` writes and that the server relies on.

import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Environment } from '../core/settings.ts';

export const SERVER_NAME = 'errand';

/** Two files in `dist/`, which a host runs so that errand can wake it. */
export const CLAUDE_HOOK = 'errand-claude-hook.js';
export const OPENCODE_PLUGIN = 'errand-opencode-plugin.js';

/** How many seconds Codex keeps a thread loaded after the person has left it. */
export const CODEX_UNLOAD_DELAY = 'thread_unload_delay_secs';

export function claudeFolder(env: Environment): string {
  return resolve(env.CLAUDE_CONFIG_DIR || join(env.HOME || homedir(), '.claude'));
}

export function codexFolder(env: Environment): string {
  return resolve(env.CODEX_HOME || join(env.HOME || homedir(), '.codex'));
}

/** The files that Codex takes settings from. A later one outranks an earlier one. */
export function codexSettingsFiles(env: Environment, projectFolders: string[], systemRoot = '/'): string[] {
  return [
    join(systemRoot, 'etc/codex/config.toml'),
    join(codexFolder(env), 'config.toml'),
    ...projectFolders.map((folder) => join(folder, '.codex/config.toml')),
    join(systemRoot, 'etc/codex/managed_config.toml'),
  ];
}
