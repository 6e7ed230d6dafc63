import { CHUNK, OPENED, sse, TEXT_SENT } from '../../../src/demo/model-dialect.ts';
import { needsSignatures } from './refusals.ts';
import { argumentsOf, textOf } from './text.ts';

const FINISH_REASONS = { answer: 'STOP', calls: 'STOP', truncated: 'MAX_TOKENS', filtered: 'SAFETY' };
const STATUS_NAMES = {
  400: 'INVALID_ARGUMENT',
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  429: 'RESOURCE_EXHAUSTED',
  503: 'UNAVAILABLE',
};

/** Google's Gemini API. */
export const gemini = {
  name: 'gemini',
  route: /:(streamG|g)enerateContent$/,

  read: (body, path) => ({
    model: /([^/]+):\w+$/.exec(path)[1],
    streaming: path.endsWith(':streamGenerateContent'),
    tools: (body.toolConfig?.functionCallingConfig?.mode === 'NONE' ? [] : (body.tools ?? [])).flatMap((tool) =>
      tool.functionDeclarations ? tool.functionDeclarations.map(({ name }) => name) : Object.keys(tool),
    ),
    messages: [{ role: 'system', text: textOf(body.systemInstruction?.parts) }, ...body.contents.flatMap(messagesOf)],
  }),

  *stream(reply) {
    const chunk = (part) => sse({ candidates: [{ index: 0, content: { role: 'model', parts: [part] } }] });
    yield OPENED;
    for (const text of reply.think) yield* [CHUNK, chunk({ text, thought: true })];
    for (const text of reply.text) yield* [CHUNK, chunk({ text })];
    yield TEXT_SENT;
    yield sse(ending(reply, reply.calls.length ? callsOf(reply) : [{ text: '' }]));
  },

  whole: (reply) => ending(reply, [{ text: reply.text.join('') }, ...callsOf(reply)]),
  error: (message, code) => ({ error: { code, message, status: STATUS_NAMES[code] ?? 'INTERNAL' } }),
  errorEvent: (error) => sse(error),
};

function messagesOf({ role, parts }) {
  if (role === 'model') return { role: 'assistant', text: textOf(parts) };
  return parts.map(({ text = '', functionResponse }) => {
    if (!functionResponse) return { role: 'user', text };
    const { response } = functionResponse;
    const result = response.content ?? response.output ?? response.error ?? response;
    return { role: 'tool', text: typeof result === 'string' ? result : JSON.stringify(result) };
  });
}

function callsOf({ id, model, think, calls }) {
  return calls.map((call, index) => ({
    functionCall: { name: call.name, args: argumentsOf(call) },
    thoughtSignature: (think.length || needsSignatures(model)) && index === 0 ? `signed-${id}` : undefined,
  }));
}

function ending({ model, finish, usage }, parts) {
  return {
    candidates: [{ index: 0, content: { role: 'model', parts }, finishReason: FINISH_REASONS[finish] }],
    modelVersion: model,
    usageMetadata: {
      promptTokenCount: usage.input,
      cachedContentTokenCount: usage.cached,
      candidatesTokenCount: usage.output,
      totalTokenCount: usage.input + usage.output,
    },
  };
}
