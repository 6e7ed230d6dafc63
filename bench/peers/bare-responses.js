import { parameters, stream } from './bare.js';
import { fanOut, INSTRUCTIONS, READ_FILE, readText } from './fan-out.js';

const tools = [{ type: 'function', ...READ_FILE, parameters }];

await fanOut(async (goal) => {
  const input = [{ role: 'user', content: goal }];
  const request = { model: 'scripted', stream: true, instructions: INSTRUCTIONS, input, tools };
  for (;;) {
    let text = '';
    const calls = [];
    await stream('/responses', request, ({ type, delta, item }) => {
      if (type === 'response.output_text.delta') text += delta;
      else if (type === 'response.output_item.done' && item.type === 'function_call') calls.push(item);
    });
    if (calls.length === 0) return text;
    for (const call of calls) {
      const output = await readText(JSON.parse(call.arguments));
      input.push(call, { type: 'function_call_output', call_id: call.call_id, output });
    }
  }
});
