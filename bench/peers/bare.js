// What the bare loops share. Each is the least that does the job: no store, no watchdog, no retries, no checks.
import { baseURL } from './fan-out.js';

export const parameters = { type: 'object', properties: { path: { type: 'string' } }, required: ['path'] };

/** Posts `body`, and gives each event of the response to `onEvent`. */
export async function stream(route, body, onEvent) {
  const response = await fetch(baseURL + route, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  const decoder = new TextDecoder();
  let rest = '';
  for await (const bytes of response.body) {
    const events = (rest + decoder.decode(bytes, { stream: true })).split('\n\n');
    rest = events.pop();
    for (const event of events) {
      if (event !== 'data: [DONE]') onEvent(JSON.parse(event.slice(event.indexOf('{'))));
    }
  }
}

/** Goes on with a chat completions `request` until the model answers. `read` carries out its calls. */
export async function chatLoop(request, read) {
  for (;;) {
    const reply = { role: 'assistant', content: '', tool_calls: [] };
    await stream('/chat/completions', request, ({ choices }) => extend(reply, choices[0]?.delta));
    if (reply.tool_calls.length === 0) return reply.content;
    request.messages.push(reply);
    for (const call of reply.tool_calls) {
      const content = await read(JSON.parse(call.function.arguments));
      request.messages.push({ role: 'tool', tool_call_id: call.id, content });
    }
  }
}

function extend(reply, { content = '', tool_calls = [] } = {}) {
  reply.content += content;
  for (const { index, ...piece } of tool_calls) {
    if (piece.id) reply.tool_calls[index] = piece;
    else reply.tool_calls[index].function.arguments += piece.function.arguments;
  }
}
