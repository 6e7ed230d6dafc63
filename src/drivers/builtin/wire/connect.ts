import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { DriverContext } from '../../../core/driver.ts';
import type { Endpoint } from '../endpoint.ts';
import { chatModel } from './chat.ts';
import { openTransport } from './http.ts';
import type { Model } from './model.ts';

/** Loads the one wire format that is needed. */
export async function connect(
  source: { endpoint: Endpoint; object?: undefined } | { object: LanguageModelV3 },
  { env, taskId }: DriverContext,
): Promise<Model> {
  if (source.object) {
    const { callersModel } = await import('./vendors.ts');
    return callersModel(source.object);
  }
  const { endpoint } = source;
  const { provider } = endpoint;
  const post = await openTransport(new URL(endpoint.url), env);
  if (provider !== 'anthropic' && provider !== 'openai' && provider !== 'google') return chatModel(endpoint, post);
  const { VENDORS } = await import('./vendors.ts');
  return VENDORS[provider](endpoint, post, taskId);
}
