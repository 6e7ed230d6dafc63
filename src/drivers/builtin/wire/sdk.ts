import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3ProviderTool,
  LanguageModelV3StreamPart,
  SharedV3ProviderOptions,
} from '@ai-sdk/provider';
import { codeOf } from '../../../core/errors.ts';
import { isRecord } from '../../../core/json.ts';
import { oneLine } from '../../../core/text.ts';
import type { Prose } from '../entries.ts';
import { messageIn } from './http.ts';
import { badEnding, type Model, type ModelRequest, type Reply, USER_AGENT, WireError } from './model.ts';
import { sdkPrompt } from './sdk-prompt.ts';

/** What one provider needs beyond the common interface. */
export interface Tuning {
  options?: SharedV3ProviderOptions;
  /** Marks the messages up to which a prompt is cached. */
  cacheMark?: SharedV3ProviderOptions;
  strict?: boolean;
  search?: LanguageModelV3ProviderTool;
}

type StreamPart<Type extends string> = Extract<LanguageModelV3StreamPart, { type: Type }>;

/** Any AI SDK model, read straight from `doStream`. */
export function sdkModel(model: LanguageModelV3, tuning: Tuning): Model {
  return async (request) => {
    try {
      const { stream } = await model.doStream(callOptions(request, tuning));
      return await readStream(stream, request);
    } catch (error) {
      throw wireErrorOf(error);
    }
  };
}

function callOptions(
  request: ModelRequest,
  { options, cacheMark, strict, search }: Tuning,
): LanguageModelV3CallOptions {
  const functions = request.tools.map(
    ({ name, description, inputSchema }) => ({ type: 'function', name, description, inputSchema, strict }) as const,
  );
  const tools = request.search && search ? [search] : functions;
  return {
    // Writing to the cache costs extra, and nothing follows a request without tools.
    prompt: sdkPrompt(request, functions.length > 0 ? cacheMark : undefined),
    tools: tools.length > 0 ? tools : undefined,
    providerOptions: options,
    headers: { 'user-agent': USER_AGENT },
    abortSignal: request.signal,
  };
}

async function readStream(stream: AsyncIterable<LanguageModelV3StreamPart>, request: ModelRequest): Promise<Reply> {
  const parts: Reply['parts'] = [];
  const sources: Reply['sources'] = [];
  const open = new Map<string, Prose>();

  function extend(type: Prose['type'], event: StreamPart<`${Prose['type']}-${string}`>): void {
    const key = type + event.id;
    let prose = open.get(key);
    if (!prose || event.type.endsWith('-start')) {
      prose = { type, text: '' };
      open.set(key, prose);
      parts.push(prose);
    }
    prose.meta = event.providerMetadata ?? prose.meta;
    if (!('delta' in event && event.delta)) return;
    prose.text += event.delta;
    request.onDelta(type, event.delta);
  }

  for await (const event of stream) {
    request.signal.throwIfAborted();
    switch (event.type) {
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
        return { parts, sources, ...endingOf(event) };
    }
  }
  throw badEnding(undefined, {});
}

function endingOf({ finishReason, usage: counted }: StreamPart<'finish'>): Pick<Reply, 'cut' | 'usage'> {
  const { inputTokens, outputTokens } = counted;
  const usage = { input: inputTokens.total, cachedInput: inputTokens.cacheRead, output: outputTokens.total };
  const { unified, raw } = finishReason;
  if (unified === 'stop' || unified === 'tool-calls' || unified === 'length')
    return { cut: unified === 'length', usage };
  // The SDK reports a stream that just stopped as finished for an `other` reason.
  throw badEnding(raw ?? (unified === 'other' ? undefined : unified), usage);
}

/** By shape, not by class: a caller's model comes from its own copy of the SDK. */
function wireErrorOf(error: unknown): WireError {
  if (error instanceof WireError) return error;
  const { statusCode, responseHeaders, responseBody, cause, name, value } = isRecord(error) ? error : {};
  if (cause instanceof WireError) return cause;
  const status = typeof statusCode === 'number' && statusCode >= 300 ? statusCode : undefined;
  return new WireError(name === 'AI_TypeValidationError' ? unexpected(value) : messageIn(error), {
    status,
    headers: isRecord(responseHeaders) ? responseHeaders : undefined,
    body: error instanceof Error ? String(responseBody ?? '') : JSON.stringify(error),
    code: codeOf(cause),
    hopeless: name === 'AI_LoadAPIKeyError',
  });
}

/** The SDK's own message is a dump of every schema that the event failed. */
function unexpected(event: unknown): string {
  const advice = 'If it is a compatible server, write the model as compatible/NAME';
  return `the server sent an event that does not fit this provider's API: ${oneLine(JSON.stringify(event) ?? '', 150)}. ${advice}`;
}
