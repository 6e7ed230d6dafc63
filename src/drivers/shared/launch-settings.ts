// What errand gives an agent program when it starts it: keys, MCP servers and settings files.

import { readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import type { DriverContext } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { looksSecret } from '../../core/secrets.ts';
import type { McpServerEntry } from '../../core/settings.ts';
import { withoutSecrets } from '../../processes/environment.ts';
import { makeFolders } from '../../processes/folders.ts';
import { expandVariables } from '../../tools/secrets.ts';

/** Matches the ways in which settings files refer to a variable: `$NAME`, `${NAME}`, `{env:NAME}` and `"NAME"`. */
const VARIABLE_REFERENCE = /(?:\$\{?|\{env:|["'])([A-Z_][A-Z0-9_]*)\b/g;
/** A dummy key for a server that needs none. Without a key, the program would send that server the user's login. */
export const NO_KEY = 'none';

/** The name under which every agent program gets errand's own MCP server. */
export const ERRAND_SERVER = 'errand';

export function userHome({ env }: DriverContext): string {
  return env.HOME || homedir();
}

/** The key that errand's settings choose for this agent, if they choose one. */
export function chosenKey({ agent, env }: DriverContext): string | undefined {
  if (agent.api_key_env) return env[agent.api_key_env];
  return (agent.base_url && env.ERRAND_API_KEY) || undefined;
}

/**
 * Lists the secret variables that a program may see: its vendor's, and those that its own settings files name for a
 * provider or an MCP server. A project's files count only if the project is registered, because any repository could
 * otherwise ask for any key.
 */
export async function programSecrets(
  context: DriverContext,
  { vendor, userFiles, projectFiles }: { vendor: string[]; userFiles: string[]; projectFiles: string[] },
): Promise<string[]> {
  const { env, spec, folder } = context;
  const files = [...userFiles, ...(spec.project ? projectFiles.map((file) => join(folder, file)) : [])];
  const texts = await Promise.all(files.map((file) => readFile(file, 'utf8').catch(() => '')));
  const named = texts.flatMap((text) => [...text.matchAll(VARIABLE_REFERENCE)].map(([, name = '']) => name));
  return Object.keys(withoutSecrets(env, [...vendor, ...named])).filter((name) => looksSecret(name, env[name]));
}

/** Picks, from the secret variables that a program holds, those that its shell must not see. */
export function hiddenFromShell({ env, spec }: DriverContext, secrets: string[]): string[] {
  const visible = withoutSecrets(env, spec.settings.env_allow);
  return [...new Set(secrets)].filter((name) => /^\w+$/.test(name) && !(name in visible));
}

/**
 * Writes a file for the program to read, and returns its path. The task's tools can read it too, so it must hold no
 * key.
 */
export async function writeForProgram(context: DriverContext, name: string, text: string): Promise<string> {
  const path = join(await context.scratch(), name);
  makeFolders(dirname(path));
  await writeFile(path, text);
  return path;
}

/**
 * Lists the MCP servers that errand adds to the program's own. The entries hold keys, so they must never be put in a
 * file or on a command line.
 */
export function addedServers({ agent, env, errandServer, emit }: DriverContext): [string, McpServerEntry][] {
  const servers = new Map<string, McpServerEntry>();
  for (const [name, server] of Object.entries(agent.mcp_servers ?? {})) {
    try {
      servers.set(
        name,
        'url' in server
          ? { url: server.url, headers: expandVariables(server.headers, env) }
          : { command: server.command, env: expandVariables(server.env, env) },
      );
    } catch (error) {
      emit({ type: 'warning', text: `The MCP server "${name}" was left out: ${messageOf(error)}.` });
    }
  }
  if (errandServer) servers.set(ERRAND_SERVER, errandServer);
  return [...servers];
}
