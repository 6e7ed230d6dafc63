import { json } from 'node:stream/consumers';
import type { DriverContext } from '../../../core/driver.ts';
import { isRecord } from '../../../core/json.ts';
import type { Environment } from '../../../core/settings.ts';
import { at } from '../../shared/fields.ts';
import { cannotSeeImages } from '../../shared/images.ts';
import type { Endpoint } from '../providers.ts';
import { openTransport } from './http.ts';
import { USER_AGENT } from './model.ts';

const TIMEOUT_MS = 3000;

/** The context size with which Ollama has loaded a model. Undefined if it has not loaded it, or does not say. */
export async function loadedContextSize(
  endpoint: Endpoint,
  { env }: Pick<DriverContext, 'env'>,
): Promise<number | undefined> {
  const listing = await askOllama(endpoint, env, 'ps');
  const models = isRecord(listing) && Array.isArray(listing.models) ? listing.models.filter(isRecord) : [];
  const size = models.find(({ name }) => fullName(String(name)) === fullName(endpoint.modelId))?.context_length;
  return typeof size === 'number' && size > 0 ? size : undefined;
}

/** Ollama may drop a picture without an error, if the model cannot see. */
export async function requireVision(endpoint: Endpoint, { agent, env }: DriverContext): Promise<void> {
  const capabilities = at(await askOllama(endpoint, env, 'show', { model: endpoint.modelId }), 'capabilities');
  if (Array.isArray(capabilities) && !capabilities.includes('vision')) {
    throw cannotSeeImages(agent.name, `${endpoint.modelId} takes only text.`);
  }
}

/** Calls a route of Ollama's own API. Gives `undefined` if that fails, as it may behind a gateway. */
async function askOllama({ url, key }: Endpoint, env: Environment, route: string, body?: object): Promise<unknown> {
  try {
    const send = await openTransport(new URL(url), env);
    const headers = { 'user-agent': USER_AGENT, ...(key && { authorization: `Bearer ${key}` }) };
    const options = { headers, body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) };
    return await json(await send(`${url.replace(/\/v1$/, '')}/api/${route}`, options));
  } catch {
    return undefined;
  }
}

/** Ollama ignores the case of a name, and takes one without a tag for its `latest`. */
function fullName(name: string): string {
  return (/:[^/]+$/.test(name) ? name : `${name}:latest`).toLowerCase();
}
