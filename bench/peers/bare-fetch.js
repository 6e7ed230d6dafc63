import { chatLoop, parameters } from './bare.js';
import { fanOut, INSTRUCTIONS, READ_FILE, readText } from './fan-out.js';

const tools = [{ type: 'function', function: { ...READ_FILE, parameters } }];

await fanOut((goal) => {
  const messages = [
    { role: 'system', content: INSTRUCTIONS },
    { role: 'user', content: goal },
  ];
  return chatLoop({ model: 'scripted', stream: true, messages, tools }, readText);
});
