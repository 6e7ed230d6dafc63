import { parameters, stream } from './bare.js';
import { fanOut, INSTRUCTIONS, READ_FILE, readText } from './fan-out.js';

const tools = [{ functionDeclarations: [{ ...READ_FILE, parameters }] }];

await fanOut(async (goal) => {
  const contents = [{ role: 'user', parts: [{ text: goal }] }];
  const request = { systemInstruction: { parts: [{ text: INSTRUCTIONS }] }, contents, tools };
  for (;;) {
    let text = '';
    const calls = [];
    await stream('/models/scripted:streamGenerateContent?alt=sse', request, ({ candidates }) => {
      for (const part of candidates[0].content.parts) {
        if (part.functionCall) calls.push(part);
        else text += part.text;
      }
    });
    if (calls.length === 0) return text;
    const results = [];
    for (const { functionCall } of calls) {
      const response = { content: await readText(functionCall.args) };
      results.push({ functionResponse: { name: functionCall.name, response } });
    }
    contents.push({ role: 'model', parts: calls }, { role: 'user', parts: results });
  }
});
