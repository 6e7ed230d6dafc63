// Models that are reached through the AI SDK: Anthropic's, OpenAI's, Google's, and a library caller's own model object.

import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3ProviderTool,
  SharedV3ProviderOptions,
} from '@ai-sdk/provider';
import { GEMINI_THINKING } from '../../shared/effort.ts';
import { imagesIn } from '../conversation.ts';
import type { Endpoint } from '../providers.ts';
import { sdkPrompt } from './ai-sdk-prompt.ts';
import { readStream, requestErrorOf } from './ai-sdk-response.ts';
import type { Post } from './http.ts';
import {
  type ImageReader,
  type Level,
  type Model,
  type ModelRequest,
  type ModelResponse,
  USER_AGENT,
} from './model.ts';
import { AnthropicReader } from './shortcut/anthropic.ts';
import { GoogleReader } from './shortcut/google.ts';
import { type OpenReader, Shortcut } from './shortcut/index.ts';
import { OpenAiReader } from './shortcut/openai.ts';

type Vendor = (endpoint: Endpoint, post: Post, task: { taskId: string; readImage: ImageReader }) => Promise<Model>;

const ANTHROPIC: ProviderTuning = {
  options: (effort) => ({ anthropic: { effort } }),
  cacheMark: { anthropic: { cacheControl: { type: 'ephemeral' } } },
};

function openAiTuning(promptCacheKey?: string): ProviderTuning {
  return {
    options: (reasoningEffort) => ({ openai: { store: false, promptCacheKey, reasoningEffort } }),
    // In its default strict mode, this API makes every optional argument of a tool a required one.
    strict: false,
  };
}

function googleTuning(modelId: string): ProviderTuning {
  return {
    options(effort) {
      if (!effort) return undefined;
      const { level, budget } = GEMINI_THINKING[effort === 'xhigh' ? 'high' : effort];
      return {
        google: { thinkingConfig: modelId.includes('2.5') ? { thinkingBudget: budget } : { thinkingLevel: level } },
      };
    },
  };
}

/** Each provider's package is slow to import, so it is loaded only when it is used. */
export const VENDORS: Record<'anthropic' | 'openai' | 'google', Vendor> = {
  async anthropic(endpoint, post, { readImage }) {
    const { createAnthropic } = await import('@ai-sdk/anthropic');
    return vendorModel(post, readImage, {
      create: (fetch) => createAnthropic(settingsOf(endpoint, fetch))(endpoint.modelId),
      openReader: (onDelta) => new AnthropicReader(onDelta),
      ...ANTHROPIC,
      search: { type: 'provider', id: 'anthropic.web_search_20250305', name: 'web_search', args: { maxUses: 3 } },
    });
  },

  async openai(endpoint, post, { taskId, readImage }) {
    const { createOpenAI } = await import('@ai-sdk/openai');
    return vendorModel(post, readImage, {
      create: (fetch) => createOpenAI(settingsOf(endpoint, fetch)).responses(endpoint.modelId),
      openReader: (onDelta) => new OpenAiReader(onDelta),
      ...openAiTuning(taskId),
      search: { type: 'provider', id: 'openai.web_search', name: 'web_search', args: {} },
    });
  },

  async google(endpoint, post, { readImage }) {
    const { createGoogleGenerativeAI } = await import('@ai-sdk/google');
    // The SDK tells by this name that it must leave out the fields that Vertex AI refuses.
    const name = endpoint.cloud && 'google.vertex.chat';
    return vendorModel(post, readImage, {
      create: (fetch) => createGoogleGenerativeAI({ ...settingsOf(endpoint, fetch), name })(endpoint.modelId),
      openReader: (onDelta) => new GoogleReader(onDelta, name ? 'vertex' : 'google'),
      ...googleTuning(endpoint.modelId),
      search: { type: 'provider', id: 'google.google_search', name: 'google_search', args: {} },
    });
  },
};

export function callersModel(model: LanguageModelV3, readImage: ImageReader): Model {
  const tuning = tuningOf(model);
  return (request) =>
    callSdk(model, request, readImage, tuning).catch((error: unknown) => {
      throw requestErrorOf(error);
    });
}

function tuningOf({ provider, modelId }: LanguageModelV3): ProviderTuning {
  if (provider.startsWith('anthropic')) return ANTHROPIC;
  if (provider.startsWith('google')) return googleTuning(modelId);
  if (provider === 'openai.responses') return openAiTuning();
  return /^(openai|azure)\./.test(provider) ? { options: (reasoningEffort) => ({ openai: { reasoningEffort } }) } : {};
}

/**
 * The address and the key are always given, because the SDK would otherwise take them from this process's environment.
 */
function settingsOf({ url, key = '' }: Endpoint, fetch: Fetch) {
  return { baseURL: url, apiKey: key, fetch };
}

type Fetch = typeof fetch;

interface VendorParts extends ProviderTuning {
  create(fetch: Fetch): LanguageModelV3;
  openReader: OpenReader;
}

/**
 * A model whose requests errand posts, so that it can take the `Shortcut`. The SDK tells what it has left out of a
 * request only in a reply that it reads, so it reads the first one after the effort or the pictures have changed.
 */
function vendorModel(post: Post, readImage: ImageReader, vendor: VendorParts): Model {
  let accepted: { effort?: Level; images: number } = { images: 0 };
  return async (request) => {
    const { effort, search } = request;
    const images = imagesIn(request.messages).length;
    const isOrdinary = !search && effort === accepted.effort && images === accepted.images;
    const shortcut = new Shortcut(post, request.onDelta, isOrdinary ? vendor.openReader : undefined);
    const model = vendor.create(shortcut.fetch);
    try {
      const response = await callSdk(model, { ...request, onDelta: shortcut.onSdkDelta }, readImage, vendor);
      if (!response.ignoredEffort && !search) accepted = { effort, images };
      return response;
    } catch (error) {
      if (!shortcut.response) throw requestErrorOf(error);
      request.signal.throwIfAborted();
      return shortcut.response;
    }
  };
}

/** What one provider needs beyond the common interface. */
interface ProviderTuning {
  /** The options of a request, which carry its effort. Without this, errand knows no way to set one. */
  options?(effort: Level | undefined): SharedV3ProviderOptions | undefined;
  /** Marks the messages up to which a prompt is cached. */
  cacheMark?: SharedV3ProviderOptions;
  strict?: boolean;
  search?: LanguageModelV3ProviderTool;
}

/** Calls `doStream` directly, and uses none of the SDK's own loop. */
async function callSdk(
  model: LanguageModelV3,
  request: ModelRequest,
  readImage: ImageReader,
  tuning: ProviderTuning,
): Promise<ModelResponse> {
  const { stream } = await model.doStream(callOptions(request, readImage, tuning));
  const response = await readStream(stream, request);
  return tuning.options ? response : { ...response, ignoredEffort: true };
}

function callOptions(
  request: ModelRequest,
  readImage: ImageReader,
  { options, cacheMark, strict, search }: ProviderTuning,
): LanguageModelV3CallOptions {
  const functions = request.tools.map(
    ({ name, description, inputSchema }) => ({ type: 'function', name, description, inputSchema, strict }) as const,
  );
  const tools = request.search && search ? [search] : functions;
  return {
    // Writing to the cache costs extra. A request without tools is never continued, so it is not cached.
    prompt: sdkPrompt(request, readImage, functions.length > 0 ? cacheMark : undefined),
    tools: tools.length > 0 ? tools : undefined,
    toolChoice: request.mayCall === false && tools.length > 0 ? { type: 'none' } : undefined,
    providerOptions: options?.(request.effort),
    headers: { 'user-agent': USER_AGENT },
    abortSignal: request.signal,
  };
}
