// Which secrets a task's tools hide from the model, and which ones they pass to MCP servers.

import type { DriverContext } from '../core/driver.ts';
import { looksSecret, Redactor } from '../core/secrets.ts';
import type { Environment } from '../core/settings.ts';

// The tasks of a batch have one environment and the same settings, so they share a redactor.
const redactors = new WeakMap<Environment, Map<string, Redactor>>();
const REFERENCE = /\$\{(\w+)\}/g;

/** Returns a redactor for every secret that the task's model may not see: all but the variables in `env_allow`. */
export function redactorFor({ env, agent, spec }: DriverContext): Redactor {
  const allowed = spec.settings.env_allow;
  const headers = Object.values(agent.mcp_servers ?? {}).map((server) => ('url' in server ? server.headers : {}));
  const keys = [...(agent.api_key_env ? [agent.api_key_env] : []), ...headers.flatMap(variablesIn)];

  const known = redactors.get(env) ?? new Map<string, Redactor>();
  const signature = JSON.stringify([allowed, keys]);
  let redactor = known.get(signature);
  if (!redactor) {
    redactor = new Redactor(Object.fromEntries(Object.entries(env).filter(([name]) => !isListed(name, allowed))));
    redactor.include(keys);
    redactors.set(env, known.set(signature, redactor));
  }
  return redactor;
}

/**
 * Environment overrides that blank the model's key for a child process. They are needed when the key's variable does
 * not look like a secret, because only variables that do are removed anyway.
 */
export function withoutModelKey({ agent, spec }: DriverContext): Record<string, string> {
  const name = agent.api_key_env;
  return name && !looksSecret(name) && !isListed(name, spec.settings.env_allow) ? { [name]: '' } : {};
}

/** Redacts a stream of text, in which a secret may be split between pieces. */
export async function* redacted(pieces: AsyncIterable<string>, redactor: Redactor): AsyncGenerator<string> {
  let held = '';
  for await (const piece of pieces) {
    const text = redactor.text(held + piece);
    const decided = text.length - redactor.undecided(text);
    held = text.slice(decided);
    if (decided > 0) yield text.slice(0, decided);
  }
  if (held) yield held;
}

function isListed(name: string, patterns: string[]): boolean {
  return patterns.some((pattern) => (pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern));
}

/** Replaces each `${NAME}` in an MCP server's `env` or `headers` with that variable's value. */
export function expandVariables(values: Record<string, string> | undefined, env: Environment): Record<string, string> {
  const lookUp = (_: string, name: string) => {
    const value = env[name];
    if (value === undefined) throw new Error(`its settings need the variable ${name}, which is not set`);
    return value;
  };
  return Object.fromEntries(Object.entries(values ?? {}).map(([key, text]) => [key, text.replace(REFERENCE, lookUp)]));
}

/** The variables that an MCP server's `env` or `headers` refer to. */
export function variablesIn(values: Record<string, string> | undefined): string[] {
  return Object.values(values ?? {}).flatMap((text) => [...text.matchAll(REFERENCE)].flatMap(([, name]) => name ?? []));
}
