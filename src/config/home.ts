import { homedir } from 'node:os';
import { resolve } from 'node:path';
import type { Environment } from '../core/settings.ts';

/** Where errand keeps the user's settings, the project list and the store. */
export function errandHome(env: Environment): string {
  return resolve(expandHome(env.ERRAND_HOME || '~/.errand', env.HOME));
}

/** Expands a leading `~`, because no shell does so for a path from a tool call or from an MCP host's settings. */
export function expandHome(path: string, home: string | undefined): string {
  return /^~(\/|$)/.test(path) ? (home || homedir()) + path.slice(1) : path;
}
