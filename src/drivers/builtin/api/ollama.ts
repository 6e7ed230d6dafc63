import { json } from 'node:stream/consumers';
import type { DriverContext } from '../../../core/driver.ts';
import { isRecord } from '../../../core/json.ts';
import type { Endpoint } from '../providers.ts';
import { openTransport } from './http.ts';
import { USER_AGENT } from './model.ts';

const TIMEOUT_MS = 3000;

/** The context size with which Ollama has loaded a model. Undefined if it has not loaded it, or does not say. */
export async function loadedContextSize(
  { url, key, modelId }: Endpoint,
  { env }: Pick<DriverContext, 'env'>,
): Promise<number | undefined> {
  try {
    const send = await openTransport(new URL(url), env);
    const headers = { 'user-agent': USER_AGENT, ...(key && { authorization: `Bearer ${key}` }) };
    const route = `${url.replace(/\/v1$/, '')}/api/ps`;
    const listing = await json(await send(route, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) }));
    const models = isRecord(listing) && Array.isArray(listing.models) ? listing.models.filter(isRecord) : [];
    const size = models.find(({ name }) => fullName(String(name)) === fullName(modelId))?.context_length;
    return typeof size === 'number' && size > 0 ? size : undefined;
  } catch {
    return undefined;
  }
}

/** Ollama ignores the case of a name, and takes one without a tag for its `latest`. */
function fullName(name: string): string {
  return (/:[^/]+$/.test(name) ? name : `${name}:latest`).toLowerCase();
}
