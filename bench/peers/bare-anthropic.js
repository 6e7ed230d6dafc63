import { parameters, stream } from './bare.js';
import { fanOut, INSTRUCTIONS, READ_FILE, readText } from './fan-out.js';

const tools = [{ ...READ_FILE, input_schema: parameters }];

await fanOut(async (goal) => {
  const messages = [{ role: 'user', content: goal }];
  const request = { model: 'scripted', max_tokens: 4096, stream: true, system: INSTRUCTIONS, messages, tools };
  for (;;) {
    const content = [];
    await stream('/messages', request, ({ type, index, content_block, delta }) => {
      if (type === 'content_block_start') content[index] = { ...content_block, text: '' };
      else if (type === 'content_block_delta') content[index].text += delta.text ?? delta.partial_json;
    });
    const calls = content
      .filter(({ type }) => type === 'tool_use')
      .map(({ text, ...call }) => ({ ...call, input: JSON.parse(text) }));
    if (calls.length === 0) return content[0].text;
    const results = [];
    for (const { id, input } of calls) {
      results.push({ type: 'tool_result', tool_use_id: id, content: await readText(input) });
    }
    messages.push({ role: 'assistant', content: calls }, { role: 'user', content: results });
  }
});
