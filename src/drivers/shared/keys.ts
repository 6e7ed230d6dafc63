import { readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import type { DriverContext } from '../../core/driver.ts';
import { looksSecret } from '../../core/secrets.ts';
import { makeFolders } from '../../disk/folders.ts';
import { withoutSecrets } from '../../processes/environment.ts';

/** `$NAME`, `${NAME}`, `{env:NAME}` and `"NAME"`: how settings files refer to a variable. */
const REFERENCE = /(?:\$\{?|\{env:|["'])([A-Z_][A-Z0-9_]*)\b/g;
/** Stands in where a server needs no key, so that the program does not send it the user's login instead. */
export const NO_KEY = 'none';

export function userHome({ env }: DriverContext): string {
  return env.HOME || homedir();
}

/** The key that errand's settings choose for this agent, if they choose one. */
export function chosenKey({ agent, env }: DriverContext): string | undefined {
  if (agent.api_key_env) return env[agent.api_key_env];
  return (agent.base_url && env.ERRAND_API_KEY) || undefined;
}

/**
 * The secrets that a program gets: its vendor's, and those that its own settings name for a provider or an MCP server.
 * Only a registered project's files count, since any repository could otherwise ask for any key.
 */
export async function programSecrets(
  context: DriverContext,
  { vendor, userFiles, projectFiles }: { vendor: string[]; userFiles: string[]; projectFiles: string[] },
): Promise<string[]> {
  const { env, spec, folder } = context;
  const files = [...userFiles, ...(spec.project ? projectFiles.map((file) => join(folder, file)) : [])];
  const texts = await Promise.all(files.map((file) => readFile(file, 'utf8').catch(() => '')));
  const named = texts.flatMap((text) => [...text.matchAll(REFERENCE)].map(([, name = '']) => name));
  return Object.keys(withoutSecrets(env, [...vendor, ...named])).filter((name) => looksSecret(name, env[name]));
}

/** Of the secrets that a program holds, those that its shell must not see. */
export function hiddenFromShell({ env, spec }: DriverContext, secrets: string[]): string[] {
  const visible = withoutSecrets(env, spec.settings.env_allow);
  return [...new Set(secrets)].filter((name) => /^\w+$/.test(name) && !(name in visible));
}

/** Writes a file for the program to read. It lies in the task's scratch folder, so it must hold no key. */
export async function writeForProgram(context: DriverContext, name: string, text: string): Promise<string> {
  const path = join(await context.scratch(), name);
  makeFolders(dirname(path));
  await writeFile(path, text);
  return path;
}
