import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { stepCountIs, streamText, tool } from 'ai';
import { z } from 'zod';
import { baseURL, fanOut, INSTRUCTIONS, READ_FILE, readText } from './fan-out.js';

const model = createOpenAICompatible({ name: 'scripted', baseURL })('scripted');
const { name, description } = READ_FILE;
const tools = { [name]: tool({ description, inputSchema: z.object({ path: z.string() }), execute: readText }) };

await fanOut((prompt) => streamText({ model, system: INSTRUCTIONS, prompt, tools, stopWhen: stepCountIs(10) }).text);
