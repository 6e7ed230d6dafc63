import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool } from '@openai/agents';
import { z } from 'zod';
import { baseURL, fanOut, INSTRUCTIONS, READ_FILE, readText } from './fan-out.js';

setTracingDisabled(true);
const modelProvider = new OpenAIProvider({ baseURL, apiKey: 'not-a-real-key', useResponses: false });
const runner = new Runner({ modelProvider, tracingDisabled: true });
const agent = new Agent({
  name: 'subagent',
  model: 'scripted',
  instructions: INSTRUCTIONS,
  tools: [tool({ ...READ_FILE, parameters: z.object({ path: z.string() }), execute: readText })],
});

await fanOut(async (goal) => {
  const run = await runner.run(agent, goal, { stream: true });
  // Events that nobody reads would pile up, and count against its memory.
  for await (const _ of run);
  await run.completed;
  return run.finalOutput;
});
