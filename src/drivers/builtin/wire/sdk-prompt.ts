import type { LanguageModelV3Message, LanguageModelV3Prompt, SharedV3ProviderOptions } from '@ai-sdk/provider';
import { type Call, callsOf, type Part, type ResultEntry } from '../entries.ts';
import type { Message, ModelRequest } from './model.ts';

/** With a `cacheMark`, siblings share the system prompt, and each request reuses the whole of the one before. */
export function sdkPrompt(
  { system, messages }: ModelRequest,
  cacheMark: SharedV3ProviderOptions | undefined,
): LanguageModelV3Prompt {
  const prompt: LanguageModelV3Prompt = [{ role: 'system', content: system }, ...messages.flatMap(sdkMessages)];
  // The provider looks only a few blocks back from a mark, so the previous request's end keeps its own.
  const previousEnd = prompt.findLastIndex(({ role }) => role === 'assistant') - 1;
  for (const message of cacheMark ? [prompt[0], prompt[previousEnd], prompt.at(-1)] : []) {
    if (message) message.providerOptions = cacheMark;
  }
  return prompt;
}

function sdkMessages(message: Message): LanguageModelV3Message[] {
  if (message.role === 'user') return [{ role: 'user', content: [{ type: 'text', text: message.text }] }];
  const reply: LanguageModelV3Message = { role: 'assistant', content: message.parts.map(sdkPart) };
  const results = callsOf(message.parts).map((call) => sdkResult(call, message.results.get(call.id)));
  return results.length > 0 ? [reply, { role: 'tool', content: results }] : [reply];
}

function sdkPart(part: Part) {
  const providerOptions = part.meta as SharedV3ProviderOptions | undefined;
  if (part.type !== 'call') return { type: part.type, text: part.text, providerOptions };
  return { type: 'tool-call', ...namesOf(part), input: part.input, providerOptions } as const;
}

function sdkResult(call: Call, result: ResultEntry | undefined) {
  const output = { type: result?.failed ? 'error-text' : 'text', value: result?.text ?? '' } as const;
  return { type: 'tool-result', ...namesOf(call), output } as const;
}

/** An id from the conversation's earlier provider may have characters that this one refuses. */
function namesOf({ id, name }: Call) {
  return { toolCallId: id.replace(/[^\w-]/g, '_'), toolName: name };
}
