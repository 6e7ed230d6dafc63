// Finds the settings of a host's own that keep errand from loading although it is registered. They are only reported,
// because somebody chose them.

import type { McpHost } from '../../hosts.ts';
import { claudeObstacles } from './claude.ts';
import { codexObstacles } from './codex.ts';
import { geminiObstacles } from './gemini.ts';
import { hermesObstacles } from './hermes.ts';
import type { HostMachine } from './host-settings.ts';
import { openCodeObstacles } from './opencode.ts';

const FINDERS: Record<McpHost, (machine: HostMachine) => string[]> = {
  claude: claudeObstacles,
  codex: codexObstacles,
  gemini: geminiObstacles,
  opencode: openCodeObstacles,
  hermes: hermesObstacles,
};

/** One sentence for each obstacle, which names the setting and its file. */
export function findObstacles(host: McpHost, machine: HostMachine): string[] {
  return [...new Set(FINDERS[host](machine))];
}
