// What errand gives an agent program when it starts it: keys, MCP servers and settings files.

import { readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { type Cloud, cloudVariables } from '../../core/clouds.ts';
import type { DriverContext, ProgramContext } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { NETWORK_VARIABLES } from '../../core/proxy.ts';
import { looksSecret, proxiesWithPassword } from '../../core/secrets.ts';
import type { Environment, McpServerEntry, Settings } from '../../core/settings.ts';
import { withoutSecrets } from '../../processes/environment.ts';
import { makeFolders } from '../../processes/folders.ts';
import { expandVariables } from '../../tools/secrets.ts';
import { findProjectFiles, folderTrust } from './folder-trust.ts';

/** Matches the ways in which settings files refer to a variable: `$NAME`, `${NAME}`, `{env:NAME}` and `"NAME"`. */
const VARIABLE_REFERENCE = /(?:\$\{?|\{env:|["'])([A-Z_][A-Z0-9_]*)\b/g;
/** A dummy key for a server that needs none. Without a key, the program would send that server the user's login. */
export const NO_KEY = 'none';

/** The name under which every agent program gets errand's own MCP server. */
export const ERRAND_SERVER = 'errand';
const SHORTEST_TOOL_TIMEOUT_MS = 1_800_000;

export function userHome({ env }: ProgramContext): string {
  return env.HOME || homedir();
}

/** The key that errand's settings choose for this agent, if they choose one. */
export function chosenKey({ agent, env }: ProgramContext): string | undefined {
  if (agent.api_key_env) return env[agent.api_key_env];
  return (agent.base_url && env.ERRAND_API_KEY) || undefined;
}

interface SecretSources {
  /** The variables of the program's vendor. A trailing `*` matches any ending. */
  vendor: string[];
  /** The clouds that the model or the user's settings choose. */
  clouds?: Cloud[];
  /** The user's settings files, to be searched as text. */
  userFiles?: string[];
  /** The user's parsed settings, for a program in whose settings `errand setup` names every variable that errand may need. */
  userSettings?: unknown;
  /** The names of the program's settings files in a project. */
  projectFiles: string[];
  /** Whether the project's settings apply. By default they do if the user has trusted the folder in errand. */
  trusted?: boolean;
}

/**
 * Lists the secret variables that a program may see: its vendor's, its cloud's, the proxies, and those that its own
 * settings files name for a provider or an MCP server. A project's files count only if the folder is trusted, because
 * any repository could otherwise ask for any key.
 */
export async function programSecrets(context: DriverContext, sources: SecretSources): Promise<string[]> {
  const { vendor, clouds = [], userFiles = [], projectFiles, trusted = folderTrust(context).trusted } = sources;
  const { env } = context;
  const files = [...userFiles, ...(trusted ? findProjectFiles(context, projectFiles) : [])];
  const texts = await Promise.all(files.map((file) => readFile(file, 'utf8').catch(() => '')));
  texts.push(...quotedValuesIn(sources.userSettings));
  const named = texts.flatMap((text) => [...text.matchAll(VARIABLE_REFERENCE)].map(([, name = '']) => name));
  const allowed = [...vendor, ...cloudVariables(clouds), ...proxiesWithPassword(env), ...named];
  return Object.keys(withoutSecrets(env, allowed)).filter((name) => looksSecret(name, env[name]));
}

/** Leaves out errand's own server, whose variables are for errand and not for the program. */
function quotedValuesIn(settings: unknown): string[] {
  if (typeof settings === 'string') return [`"${settings}"`];
  if (typeof settings !== 'object' || settings === null) return [];
  return Object.entries(settings).flatMap(([key, value]) => (key === ERRAND_SERVER ? [] : quotedValuesIn(value)));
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
export async function writeForProgram(
  context: DriverContext,
  name: string,
  text: string,
  mode?: number,
): Promise<string> {
  const path = join(await context.scratch(), name);
  makeFolders(dirname(path));
  await writeFile(path, text, { mode });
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
          : { command: server.command, env: { ...networkVariables(env), ...expandVariables(server.env, env) } },
      );
    } catch (error) {
      emit({ type: 'warning', text: `The MCP server "${name}" was left out: ${messageOf(error)}.` });
    }
  }
  if (errandServer) servers.set(ERRAND_SERVER, errandServer);
  return [...servers];
}

/**
 * The program's timeout for a call of errand's tools. Its timer runs on while the task's ceiling stands still for a
 * subagent's approval or quota, so it must outlast the longest wait of one call.
 */
export function errandToolTimeoutMs({ ceiling }: Pick<Settings, 'ceiling'>): number {
  return Math.max(ceiling, SHORTEST_TOOL_TIMEOUT_MS);
}

/** Some programs give an MCP server only the variables that its entry has, and a server behind a proxy needs these. */
function networkVariables(env: Environment): Record<string, string> {
  const visible = withoutSecrets(env, proxiesWithPassword(env));
  return Object.fromEntries(NETWORK_VARIABLES.flatMap((name) => (visible[name] ? [[name, visible[name]]] : [])));
}
