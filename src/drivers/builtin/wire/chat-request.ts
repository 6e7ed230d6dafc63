import type { JsonObject } from '../../../core/json.ts';
import type { Endpoint } from '../endpoint.ts';
import { callsOf, textOf } from '../entries.ts';
import type { Message, ModelRequest } from './model.ts';

export function chatRequest({ system, messages, tools, search }: ModelRequest, endpoint: Endpoint): JsonObject {
  const all = [{ role: 'system', content: system }, ...messages.flatMap(chatMessages)];
  // Other models cache on their own; Anthropic's need to be told up to where.
  const marksCache = endpoint.provider === 'openrouter' && endpoint.modelId.includes('anthropic/') && tools.length > 0;
  const functions = tools.map(({ name, description, inputSchema }) => ({
    type: 'function',
    function: { name, description, parameters: inputSchema },
  }));
  return {
    model: endpoint.modelId,
    messages: marksCache ? all.map((one, index) => (index === 0 || index === all.length - 1 ? cached(one) : one)) : all,
    tools: functions.length > 0 ? functions : undefined,
    plugins: search ? [{ id: 'web' }] : undefined,
  };
}

function chatMessages(message: Message): JsonObject[] {
  if (message.role === 'user') return [{ role: 'user', content: message.text }];
  const { parts, results } = message;
  const calls = callsOf(parts);
  const toolCalls = calls.map(({ id, name, input, meta }) => ({
    id,
    type: 'function',
    function: { name, arguments: JSON.stringify(input) },
    extra_content: meta?.extra_content,
  }));
  const reply: JsonObject = { role: 'assistant', content: textOf(parts) };
  if (calls.length > 0) reply.tool_calls = toolCalls;
  const reasoning = parts.find(({ type }) => type === 'reasoning');
  // Reasoning goes back in the field that it came in.
  if (reasoning?.type === 'reasoning') {
    const { field, details } = reasoning.meta ?? {};
    if (details) reply.reasoning_details = details;
    else if (typeof field === 'string') reply[field] = reasoning.text;
  }
  return [reply, ...calls.map(({ id }) => ({ role: 'tool', tool_call_id: id, content: results.get(id)?.text }))];
}

function cached(message: JsonObject): JsonObject {
  return { ...message, content: [{ type: 'text', text: message.content, cache_control: { type: 'ephemeral' } }] };
}
