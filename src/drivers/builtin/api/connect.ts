import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { DriverContext } from '../../../core/driver.ts';
import { encodeImage } from '../../shared/images.ts';
import type { Endpoint } from '../providers.ts';
import { chatModel } from './chat-completions.ts';
import { openTransport } from './http.ts';
import type { ImageReader, Model } from './model.ts';
import { requireVision } from './ollama.ts';

/** Connects to a model. The AI SDK is slow to import, so it is loaded only for the models that need it. */
export async function connect(
  source: { endpoint: Endpoint; object?: undefined } | { object: LanguageModelV3 },
  context: DriverContext,
): Promise<Model> {
  const readImage: ImageReader = (image) => encodeImage(image, context.home);
  if (source.object) {
    const { callersModel } = await import('./ai-sdk.ts');
    return callersModel(source.object, readImage);
  }
  const { endpoint } = source;
  const { provider, cloud } = endpoint;
  if (provider === 'ollama' && context.spec.images) await requireVision(endpoint, context);
  let post = await openTransport(new URL(endpoint.url), context.env);
  if (cloud) post = (await import('../clouds/requests.ts')).throughCloud(post, { ...endpoint, cloud }, context);
  if (provider !== 'anthropic' && provider !== 'openai' && provider !== 'google')
    return chatModel(endpoint, post, readImage);
  const { VENDORS } = await import('./ai-sdk.ts');
  return VENDORS[provider](endpoint, post, { taskId: context.taskId, readImage });
}
