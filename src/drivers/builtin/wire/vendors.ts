import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { Endpoint } from '../endpoint.ts';
import { type Post, readBody } from './http.ts';
import type { Model } from './model.ts';
import { sdkModel, type Tuning } from './sdk.ts';

type Vendor = (endpoint: Endpoint, post: Post, taskId: string) => Promise<Model>;

const ANTHROPIC: Tuning = { cacheMark: { anthropic: { cacheControl: { type: 'ephemeral' } } } };

/** The providers that are reached through their AI SDK packages, each of which is slow to import. */
export const VENDORS: Record<'anthropic' | 'openai' | 'google', Vendor> = {
  async anthropic(endpoint, post) {
    const { createAnthropic } = await import('@ai-sdk/anthropic');
    return sdkModel(createAnthropic(settingsOf(endpoint, post))(endpoint.modelId), {
      ...ANTHROPIC,
      search: { type: 'provider', id: 'anthropic.web_search_20250305', name: 'web_search', args: { maxUses: 3 } },
    });
  },

  async openai(endpoint, post, taskId) {
    const { createOpenAI } = await import('@ai-sdk/openai');
    return sdkModel(createOpenAI(settingsOf(endpoint, post)).responses(endpoint.modelId), {
      options: { openai: { store: false, promptCacheKey: taskId } },
      // Left to itself, this API makes every optional argument a required one.
      strict: false,
      search: { type: 'provider', id: 'openai.web_search', name: 'web_search', args: {} },
    });
  },

  async google(endpoint, post) {
    const { createGoogleGenerativeAI } = await import('@ai-sdk/google');
    return sdkModel(createGoogleGenerativeAI(settingsOf(endpoint, post))(endpoint.modelId), {
      search: { type: 'provider', id: 'google.google_search', name: 'google_search', args: {} },
    });
  },
};

export function callersModel(model: LanguageModelV3): Model {
  if (model.provider.startsWith('anthropic')) return sdkModel(model, ANTHROPIC);
  if (model.provider !== 'openai.responses') return sdkModel(model, {});
  return sdkModel(model, { options: { openai: { store: false } }, strict: false });
}

/** Address and key are always given, or the SDK would take them from this process's environment. */
function settingsOf({ url, key = '' }: Endpoint, post: Post) {
  return { baseURL: url, apiKey: key, fetch: fetchOver(post) };
}

function fetchOver(post: Post): typeof fetch {
  return async (url, { headers, body, signal } = {}) => {
    const response = await post(String(url), {
      headers: Object.fromEntries(new Headers(headers)),
      body: String(body),
      signal: signal ?? undefined,
    });
    const stream = new ReadableStream<Uint8Array>({
      start(controller) {
        readBody(response, (text) => controller.enqueue(Buffer.from(text)))
          .then(() => controller.close())
          .catch((error: unknown) => controller.error(error));
      },
      cancel: () => void response.destroy(),
    });
    return new Response(stream, { headers: { 'content-type': response.headers['content-type'] ?? '' } });
  };
}
