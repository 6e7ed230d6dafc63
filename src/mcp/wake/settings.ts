// What a host's own settings say about waking. The parsers are slow to load, so this file is imported when needed.

import { join } from 'node:path';
import { projectFolders } from '../../config/projects/locate.ts';
import type { Environment } from '../../core/settings.ts';
import { CLAUDE_HOOK, CODEX_UNLOAD_DELAY, claudeFolder, codexFolder, codexSettingsFiles } from '../host-files.ts';
import { json } from '../setup/formats/json.ts';
import { toml } from '../setup/formats/toml.ts';
import { HostSettings } from '../setup/obstacles/host-settings.ts';

export function claudeRunsHook(env: Environment): boolean {
  const settings = new HostSettings(join(claudeFolder(env), 'settings.json'), json);
  const hooks = settings.list('hooks', 'PreToolUse') ?? [];
  return JSON.stringify(hooks).includes(CLAUDE_HOOK) && settings.at('disableAllHooks') !== true;
}

/** Codex may or may not trust a project's file, so such a file can only count against. */
export function codexUnloadsAtOnce(env: Environment, cwd: string): boolean {
  const delayIn = (path: string) => new HostSettings(path, toml).at(CODEX_UNLOAD_DELAY);
  const files = codexSettingsFiles(env, projectFolders(cwd));
  return delayIn(join(codexFolder(env), 'config.toml')) === 0 && !files.some(delayIn);
}
