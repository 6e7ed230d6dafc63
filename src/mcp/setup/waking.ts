// What a host's settings need so that errand can wake its sessions. See ../wake/.

import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { isRecord, type Json } from '../../core/json.ts';
import type { Environment } from '../../core/settings.ts';
import { shellWord } from '../../core/text.ts';
import {
  CLAUDE_HOOK,
  CODEX_UNLOAD_DELAY,
  claudeFolder,
  codexFolder,
  OPENCODE_PLUGIN,
  SERVER_NAME,
} from '../host-files.ts';
import type { McpHost } from '../hosts.ts';
import type { Format, KeyPath } from './formats/format.ts';
import { json } from './formats/json.ts';
import { toml } from './formats/toml.ts';
import { openCodeFolder } from './registrations.ts';
import type { SettingsDocument } from './settings-document.ts';

/** Claude Code ends a hook after ten minutes by default. This is 23 days, nearly the longest that its timer takes. */
const HOOK_TIMEOUT_SECONDS = 2_000_000;

export interface WakeSetting {
  path: string;
  /** Setup usually makes this file, and so deletes it once nothing is left in it. */
  isOwnFile?: true;
  format: Format;
  key: string[];
  value: Json;
  /** Set if the setting is a list that others add to as well. The item that contains this text is errand's. */
  mark?: string;
}

export function wakeSettingsOf(
  host: McpHost,
  env: Environment,
  launcher: { node: string; script: string },
): WakeSetting[] {
  const builtFile = (name: string) => join(dirname(launcher.script), name);
  switch (host) {
    case 'claude': {
      const [node, script] = [launcher.node, builtFile(CLAUDE_HOOK)].map(shellWord);
      // A headless run waits for its hooks, so there Node is not even started.
      const isHeadless = '[ "$CLAUDE_CODE_SESSION_ATTENDED" != 1 ]';
      // Once Node or errand has been moved or uninstalled, Claude Code would show an error after every turn.
      const isGone = `[ ! -x ${node} ] || [ ! -f ${script} ]`;
      const hook = {
        type: 'command',
        command: `${isHeadless} || ${isGone} || exec ${node} ${script}`,
        asyncRewake: true,
        timeout: HOOK_TIMEOUT_SECONDS,
        rewakeSummary: 'errand has news of background work',
        rewakeMessage: 'Background work:',
      };
      const file = { path: join(claudeFolder(env), 'settings.json'), format: json, mark: CLAUDE_HOOK };
      return [
        { ...file, key: ['hooks', 'PreToolUse'], value: { matcher: `mcp__${SERVER_NAME}__.*`, hooks: [hook] } },
        { ...file, key: ['hooks', 'Stop'], value: { hooks: [hook] } },
        // A turn that ends in an error of the API runs this instead of `Stop`.
        { ...file, key: ['hooks', 'StopFailure'], value: { hooks: [hook] } },
      ];
    }
    case 'codex':
      return [{ path: join(codexFolder(env), 'config.toml'), format: toml, key: [CODEX_UNLOAD_DELAY], value: 0 }];
    case 'opencode': {
      // OpenCode reads tui.json as well. Making that one would stop it from moving an older theme and keys there.
      const path = resolve(env.OPENCODE_CONFIG_DIR || openCodeFolder(env), 'tui.jsonc');
      const value = pathToFileURL(builtFile(OPENCODE_PLUGIN)).href;
      return [{ path, isOwnFile: true, format: json, key: ['plugin'], value, mark: OPENCODE_PLUGIN }];
    }
    default:
      return [];
  }
}

/** Adds the setting if it is wanted, and otherwise takes it out. What the user has set there is kept. */
export function applyWakeSetting(
  document: SettingsDocument,
  { key, value, mark }: WakeSetting,
  isWanted: boolean,
): { existed: boolean; changed: boolean } {
  const found = document.get(key);
  if (mark === undefined) {
    const existed = found === value && document.isSigned(key);
    const isUsers = found !== undefined && !existed;
    return { existed, changed: !isUsers && document.set(key, isWanted ? value : undefined) };
  }
  const own = ownItem(found, value, mark);
  if (isWanted && own?.isCurrent) return { existed: true, changed: false };
  if (own) document.set([...key, ...own.path], undefined);
  if (isWanted) document.set([...key, listOf(document.get(key)).length], value);
  return { existed: own !== undefined, changed: isWanted || own !== undefined };
}

/** Finds errand's item in a list. In a group of hooks to which the user has added, only the one hook is errand's. */
function ownItem(list: Json | undefined, value: Json, mark: string): { path: KeyPath; isCurrent: boolean } | undefined {
  const isOurs = (item: Json) => JSON.stringify(item).includes(mark);
  const hooksOf = (item: Json | undefined) => listOf(isRecord(item) ? item.hooks : undefined);
  const index = listOf(list).findIndex(isOurs);
  if (index === -1) return undefined;
  const item = listOf(list)[index];
  const hooks = hooksOf(item);
  if (hooks.length <= 1) return { path: [index], isCurrent: isDeepStrictEqual(item, value) };
  const isCurrent = isDeepStrictEqual(hooks.find(isOurs), hooksOf(value)[0]);
  return { path: [index, 'hooks', hooks.findIndex(isOurs)], isCurrent };
}

function listOf(value: unknown): Json[] {
  return Array.isArray(value) ? value : [];
}
