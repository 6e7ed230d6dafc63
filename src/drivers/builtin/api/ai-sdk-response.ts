// Reads the AI SDK's stream and errors into errand's own response and errors.

import type { LanguageModelV3StreamPart, SharedV3Warning } from '@ai-sdk/provider';
import { codeOf } from '../../../core/errors.ts';
import { isRecord } from '../../../core/json.ts';
import { oneLine } from '../../../core/text.ts';
import { imagesIn, type TextPart } from '../conversation.ts';
import { messageIn } from './http.ts';
import { badEnding, type ModelRequest, ModelRequestError, type ModelResponse } from './model.ts';

type StreamPart<Type extends string> = Extract<LanguageModelV3StreamPart, { type: Type }>;

export async function readStream(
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
export function requestErrorOf(error: unknown): ModelRequestError {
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
