import { isRecord } from '../../core/json.ts';
import type { Environment } from '../../core/settings.ts';

const PORT = 11434;
const PROBE_MS = 3000;

/** Reads OLLAMA_HOST as Ollama does: scheme, host and port are each optional. */
export function ollamaUrl(env: Environment): string {
  const given = env.OLLAMA_HOST?.trim().replace(/\/+$/, '') ?? '';
  if (given.includes('://')) return `${given}/v1`;
  const [, host, port = PORT, path = ''] = /^(.*?)(?::(\d+))?(\/.*)?$/.exec(given) ?? [];
  // An address that means "listen everywhere" is none to call.
  const reachable = !host || host === '0.0.0.0' || host === '[::]' ? '127.0.0.1' : host;
  return `http://${reachable}:${port}${path}/v1`;
}

/** The newest model of a running Ollama that could do a task. */
export async function findOllamaModel(env: Environment): Promise<string | undefined> {
  try {
    const response = await fetch(new URL('api/tags', ollamaUrl(env)), { signal: AbortSignal.timeout(PROBE_MS) });
    const listing: unknown = await response.json();
    const models = isRecord(listing) && Array.isArray(listing.models) ? listing.models.filter(isRecord) : [];
    const found = models.find(({ name, capabilities }) =>
      Array.isArray(capabilities) ? capabilities.includes('tools') : !/embed|minilm|^bge/i.test(String(name)),
    );
    return typeof found?.name === 'string' ? found.name : undefined;
  } catch {
    return undefined;
  }
}
