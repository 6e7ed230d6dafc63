import type { DriverContext } from '../../core/driver.ts';
import { looksSecret, Redactor } from '../../core/secrets.ts';
import type { Environment } from '../../core/settings.ts';
import { variablesIn } from '../mcp/variables.ts';

// The tasks of a batch have one environment and the same settings, so they share a redactor.
const redactors = new WeakMap<Environment, Map<string, Redactor>>();

/** Hides every secret that the task's model may not see, which is all but those of `env_allow`. */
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

/** Variables that keep the model's key from a child process, for when its name does not give it away as a secret. */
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
