// Writes a conversation as the AI SDK's prompt.

import type { LanguageModelV3Message, LanguageModelV3Prompt, SharedV3ProviderOptions } from '@ai-sdk/provider';
import { callsOf, type Message, type Part, type ResultEntry, type ToolCallPart } from '../conversation.ts';
import type { ImageReader, ModelRequest } from './model.ts';

/**
 * Builds the prompt. With a `cacheMark`, sibling tasks share a cached system prompt, and each request reuses all of the
 * previous one.
 */
export function sdkPrompt(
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
