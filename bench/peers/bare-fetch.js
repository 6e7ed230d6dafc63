// The least that does the job: no store, no watchdog, no retries, no checks.
import { baseURL, fanOut, INSTRUCTIONS, READ_FILE, readText } from './fan-out.js';

const parameters = { type: 'object', properties: { path: { type: 'string' } }, required: ['path'] };
const tools = [{ type: 'function', function: { ...READ_FILE, parameters } }];

await fanOut(async (goal) => {
  const messages = [
    { role: 'system', content: INSTRUCTIONS },
    { role: 'user', content: goal },
  ];
  for (;;) {
    const reply = await complete(messages);
    if (reply.tool_calls.length === 0) return reply.content;
    messages.push(reply);
    for (const call of reply.tool_calls) {
      const content = await readText(JSON.parse(call.function.arguments));
      messages.push({ role: 'tool', tool_call_id: call.id, content });
    }
  }
});

async function complete(messages) {
  const response = await fetch(`${baseURL}/chat/completions`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ model: 'scripted', stream: true, messages, tools }),
  });
  const reply = { role: 'assistant', content: '', tool_calls: [] };
  const decoder = new TextDecoder();
  let rest = '';
  for await (const bytes of response.body) {
    const events = (rest + decoder.decode(bytes, { stream: true })).split('\n\n');
    rest = events.pop();
    for (const event of events) {
      if (event !== 'data: [DONE]') extend(reply, JSON.parse(event.slice('data: '.length)).choices[0]?.delta);
    }
  }
  return reply;
}

function extend(reply, { content = '', tool_calls = [] } = {}) {
  reply.content += content;
  for (const { index, ...piece } of tool_calls) {
    if (piece.id) reply.tool_calls[index] = piece;
    else reply.tool_calls[index].function.arguments += piece.function.arguments;
  }
}
