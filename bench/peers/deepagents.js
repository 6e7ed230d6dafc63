import { ChatOpenAI } from '@langchain/openai';
import { createDeepAgent, FilesystemBackend } from 'deepagents';
import { baseURL, fanOut, INSTRUCTIONS } from './fan-out.js';

const agent = createDeepAgent({
  model: new ChatOpenAI({ model: 'scripted', apiKey: 'not-a-real-key', configuration: { baseURL } }),
  systemPrompt: INSTRUCTIONS,
  backend: new FilesystemBackend({ rootDir: process.cwd() }),
});

// Not `invoke` with a streaming model, which downloads a tokenizer and counts every message with it.
await fanOut(async (content) => {
  const events = await agent.stream({ messages: [{ role: 'user', content }] }, { streamMode: ['messages', 'values'] });
  let state;
  for await (const [mode, value] of events) if (mode === 'values') state = value;
  return state.messages.at(-1).text;
});
