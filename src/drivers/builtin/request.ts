// Sends the builtin agent's conversation to the model, and mends what keeps the model from reading it.

import { paragraphs } from '../../core/prompts.ts';
import type { BuiltinAgentParts } from './agent.ts';
import { ProviderError } from './api/failures.ts';
import type { DeltaKind, ModelResponse } from './api/model.ts';
import { compact, needsCompaction } from './compaction.ts';
import { withCallsAsWritten } from './written-history.ts';

const CHANGES_NOTE = 'Some of what your system prompt says has changed since it was written. This takes its place:';

/** Gets the model's next response. The conversation is compacted first if it is nearly too long. */
export async function requestResponse(agent: BuiltinAgentParts, { mayCall = true } = {}): Promise<ModelResponse> {
  const { conversation, contextWindow } = agent;
  await contextWindow.measure();
  if (needsCompaction(agent)) await compact(agent);
  try {
    const response = await send(agent, mayCall);
    // If the conversation did not fit after all, the model has answered without seeing the start of it.
    const hasShrunk = await contextWindow.measure();
    if (!hasShrunk || !needsCompaction(agent)) return response;
  } catch (error) {
    const isTooLong = error instanceof ProviderError && error.overflow;
    if (!isTooLong || conversation.workTokens === 0) throw error;
  }
  voidText(agent);
  await compact(agent);
  return send(agent, mayCall);
}

/**
 * Claude's reasoning is bound to the system prompt, tools and messages that came before it, and other providers bind
 * theirs to an account. If any of that has changed, the conversation goes on without the reasoning.
 */
async function send(agent: BuiltinAgentParts, mayCall: boolean): Promise<ModelResponse> {
  const { context, conversation, model, toolbox } = agent;
  const { signal, emit } = context;
  const onDelta = (type: DeltaKind, text: string) =>
    emit(type === 'arguments' ? { type: 'working', what: 'writing a tool call' } : { type, text });
  conversation.addMissingImages(context.spec.images);
  const system = systemPromptOf(agent);
  try {
    const messages = withCallsAsWritten(conversation.messages);
    const request = { system, messages, tools: toolbox.tools, mayCall, signal, onDelta };
    return await model(request, () => voidText(agent));
  } catch (error) {
    if (!(error instanceof ProviderError && error.refusesReasoning && conversation.hasReasoning)) throw error;
    conversation.add({ type: 'reasoning_refused' });
    return send(agent, mayCall);
  }
}

/** A conversation keeps its first system prompt. What has changed since, such as the date, is added as a message. */
function systemPromptOf({ conversation, systemSections: sections }: BuiltinAgentParts): string {
  const known = conversation.knownSections;
  const changed = Object.entries(sections).filter(([topic, text]) => text !== known?.[topic]);
  if (known && changed.length > 0) {
    const changes = changed.map(([topic, text]) => text || `The ${topic} no longer apply.`);
    conversation.add({ type: 'note', text: paragraphs(CHANGES_NOTE, ...changes) });
  }
  if (changed.length > 0) conversation.add({ type: 'system', sections });
  return conversation.systemPrompt ?? '';
}

/**
 * Discards the text of a failed request. `text_void` discards the whole message, so the earlier parts of a cut-off
 * answer are emitted again.
 */
function voidText({ context, conversation: { task } }: BuiltinAgentParts): void {
  context.emit({ type: 'text_void' });
  if (task.state === 'cut' && task.responseText) context.emit({ type: 'text', text: task.responseText });
}
