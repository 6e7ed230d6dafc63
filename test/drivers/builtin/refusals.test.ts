// The other tests rely on the scripted server to refuse a conversation that a real API would refuse.

import { expect, test } from 'vitest';
import { openAgent, serve, WIRES } from './harness.ts';

const DAMAGE = {
  chat: [
    [/must be followed by tool messages/, ({ messages }) => messages.pop()],
    [/must be a response to/, ({ messages }) => messages.splice(2, 1)],
    [/only allowed when/, (body) => Object.assign(body, { tools: undefined, tool_choice: 'none' })],
  ],
  anthropic: [
    [/without `tool_result`/, ({ messages }) => messages[2].content.unshift({ type: 'text', text: 'First' })],
    [/unexpected `tool_use_id`/, ({ messages }) => messages[1].content.pop()],
    [/non-empty content/, ({ messages }) => messages[0].content.pop()],
    [/non-whitespace/, ({ messages }) => messages[2].content.push({ type: 'text', text: ' ' })],
    [/end with a user message/, ({ messages }) => messages.pop()],
    [/different conversation/, ({ tools }) => tools.pop()],
    [/different conversation/, ({ system }) => system.push({ type: 'text', text: 'Another day' })],
    [/different conversation/, ({ messages }) => messages[0].content.push({ type: 'text', text: 'An edit' })],
  ],
  responses: [
    [/No tool output/, ({ input }) => input.pop()],
    [/No tool call/, ({ input }) => input.splice(-2, 1)],
    [/not persisted/, ({ input }) => input.push({ type: 'item_reference', id: 'rs_1' })],
  ],
  gemini: [
    [/number of function response parts/, ({ contents }) => contents[2].parts.push(contents[2].parts[0])],
    [/must not be empty/, ({ contents }) => contents[0].parts.pop()],
    [/missing a thought_signature/, ({ contents }) => delete contents[1].parts.at(-1).thoughtSignature],
  ],
};

test.each(WIRES)('a damaged conversation is refused over $dialect', async ({ dialect, model }) => {
  const server = await serve([{ think: 'Hmm', tool: 'look' }, 'Done']);
  await (await openAgent(undefined, { server, model: model.replace('4-5', '5-5') })).turn();
  const { path, body } = server.requests[1];
  for (const [refusal, damage] of DAMAGE[dialect]) {
    const damaged = structuredClone(body);
    damage(damaged);
    const request = { method: 'POST', headers: { 'user-agent': 'errand' }, body: JSON.stringify(damaged) };
    const response = await fetch(server.url + path, request);
    expect([response.status, await response.text()]).toEqual([400, expect.stringMatching(refusal)]);
  }
});
