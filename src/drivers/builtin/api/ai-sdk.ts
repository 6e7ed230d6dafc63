// Models that are reached through the AI SDK: Anthropic's, OpenAI's, Google's, and a library caller's own model object.

import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  LanguageModelV3ProviderTool,
  LanguageModelV3StreamPart,
  SharedV3ProviderOptions,
  SharedV3Warning,
} from '@ai-sdk/provider';
import { codeOf } from '../../../core/errors.ts';
import { isRecord } from '../../../core/json.ts';
import { oneLine } from '../../../core/text.ts';
import { GEMINI_THINKING } from '../../shared/effort.ts';
import {
  callsOf,
  imagesIn,
  type Message,
  type Part,
  type ResultEntry,
  type TextPart,
  type ToolCallPart,
} from '../conversation.ts';
import type { Endpoint } from '../providers.ts';
import { messageIn, type Post } from './http.ts';
import {
  badEnding,
  type ImageReader,
  type Level,
  type Model,
  type ModelRequest,
  ModelRequestError,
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

type StreamPart<Type extends string> = Extract<LanguageModelV3StreamPart, { type: Type }>;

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

async function readStream(
  stream: AsyncIterable<LanguageModelV3StreamPart>,
  request: ModelRequest,
): Promise<ModelResponse> {
  const parts: ModelResponse['parts'] = [];
  const sources: ModelResponse['sources'] = [];
  const openParts = new Map<string, TextPart>();
  let ignoredEffort: true | undefined;

  function extend(type: TextPart['type'], event: StreamPart<`${TextPart['type']}-${string}`>): void {
    const key = type + event.id;
    let part = openParts.get(key);
    if (!part || event.type.endsWith('-start')) {
      part = { type, text: '' };
      openParts.set(key, part);
      parts.push(part);
    }
    part.meta = event.providerMetadata ?? part.meta;
    if (!('delta' in event && event.delta)) return;
    part.text += event.delta;
    request.onDelta(type, event.delta);
  }

  for await (const event of stream) {
    request.signal.throwIfAborted();
    switch (event.type) {
      case 'stream-start':
        refuseDroppedImages(event.warnings, request);
        if (leavesOut(event.warnings, /effort/i)) ignoredEffort = true;
        break;
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        extend('text', event);
        break;
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        extend('reasoning', event);
        break;
      case 'tool-input-delta':
        if (event.delta) request.onDelta('arguments', event.delta);
        break;
      case 'tool-call': {
        const { toolCallId: id, toolName: name, input, providerMetadata: meta } = event;
        if (!event.providerExecuted) parts.push({ type: 'call', id, name, arguments: input, meta });
        break;
      }
      case 'source':
        if (event.sourceType === 'url') sources.push({ url: event.url, title: event.title });
        break;
      case 'error':
        throw event.error;
      case 'finish':
        return { parts, sources, ignoredEffort, ...endingOf(event) };
    }
  }
  throw badEnding(undefined, {});
}

/** A provider's package drops what its model lacks, and says so only in a warning. */
function leavesOut(warnings: SharedV3Warning[], feature: RegExp): boolean {
  return warnings.some((warning) => warning.type === 'unsupported' && feature.test(warning.feature));
}

function refuseDroppedImages(warnings: SharedV3Warning[], { messages }: ModelRequest): void {
  if (imagesIn(messages).length > 0 && leavesOut(warnings, /\b(file|image)/i)) {
    throw new ModelRequestError("it cannot see the task's images", { permanent: true });
  }
}

function endingOf({ finishReason, usage: counted }: StreamPart<'finish'>): Pick<ModelResponse, 'cut' | 'usage'> {
  const { inputTokens, outputTokens } = counted;
  const usage = { input: inputTokens.total, cachedInput: inputTokens.cacheRead, output: outputTokens.total };
  const { unified, raw } = finishReason;
  if (unified === 'stop' || unified === 'tool-calls' || unified === 'length')
    return { cut: unified === 'length', usage };
  // When a stream simply stops, the SDK reports that it finished for the reason `other`.
  throw badEnding(raw ?? (unified === 'other' ? undefined : unified), usage);
}

/**
 * Recognises the SDK's errors by their fields, because a library caller's model has its own copy of the SDK's classes.
 */
function requestErrorOf(error: unknown): ModelRequestError {
  if (error instanceof ModelRequestError) return error;
  const { statusCode, responseHeaders, responseBody, cause, name, value } = isRecord(error) ? error : {};
  if (cause instanceof ModelRequestError) return cause;
  const status = typeof statusCode === 'number' && statusCode >= 300 ? statusCode : undefined;
  return new ModelRequestError(name === 'AI_TypeValidationError' ? unexpected(value) : messageIn(error), {
    status,
    headers: isRecord(responseHeaders) ? responseHeaders : undefined,
    body: error instanceof Error ? String(responseBody ?? '') : JSON.stringify(error),
    code: codeOf(cause),
    permanent: name === 'AI_LoadAPIKeyError' || name === 'AI_UnsupportedFunctionalityError',
  });
}

/** Replaces the SDK's own message, which lists every schema that the event failed to match. */
function unexpected(event: unknown): string {
  const advice = 'If it is a compatible server, write the model as compatible/NAME';
  return `the server sent an event that does not fit this provider's API: ${oneLine(JSON.stringify(event) ?? '', 150)}. ${advice}`;
}

/**
 * Builds the prompt. With a `cacheMark`, sibling tasks share a cached system prompt, and each request reuses all of the
 * previous one.
 */
function sdkPrompt(
  { system, messages }: ModelRequest,
  readImage: ImageReader,
  cacheMark: SharedV3ProviderOptions | undefined,
): LanguageModelV3Prompt {
  const prompt: LanguageModelV3Prompt = [
    { role: 'system', content: system },
    ...messages.flatMap((message) => sdkMessages(message, readImage)),
  ];
  // The provider looks for a cached prompt only a few blocks before each mark, so the previous request's end is marked
  // too.
  const previousEnd = prompt.findLastIndex(({ role }) => role === 'assistant') - 1;
  for (const message of cacheMark ? [prompt[0], prompt[previousEnd], prompt.at(-1)] : []) {
    if (message) message.providerOptions = cacheMark;
  }
  return prompt;
}

function sdkMessages(message: Message, readImage: ImageReader): LanguageModelV3Message[] {
  if (message.role === 'user') {
    const images = (message.images ?? []).map(readImage);
    const files = images.map(({ mediaType, base64 }) => ({ type: 'file', mediaType, data: base64 }) as const);
    return [{ role: 'user', content: [...files, { type: 'text', text: message.text }] }];
  }
  const assistant: LanguageModelV3Message = { role: 'assistant', content: message.parts.map(sdkPart) };
  const results = callsOf(message.parts).map((call) => sdkResult(call, message.results.get(call.id)));
  return results.length > 0 ? [assistant, { role: 'tool', content: results }] : [assistant];
}

function sdkPart(part: Part) {
  const providerOptions = part.meta as SharedV3ProviderOptions | undefined;
  if (part.type !== 'call') return { type: part.type, text: part.text, providerOptions };
  return { type: 'tool-call', ...namesOf(part), input: part.input, providerOptions } as const;
}

function sdkResult(call: ToolCallPart, result: ResultEntry | undefined) {
  const output = { type: result?.failed ? 'error-text' : 'text', value: result?.text ?? '' } as const;
  return { type: 'tool-result', ...namesOf(call), output } as const;
}

/**
 * A call's id may come from another provider, earlier in the conversation, and have characters that this provider
 * refuses.
 */
function namesOf({ id, name }: ToolCallPart) {
  return { toolCallId: id.replace(/[^\w-]/g, '_'), toolName: name };
}
