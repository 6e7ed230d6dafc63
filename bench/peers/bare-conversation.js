// Sends the very requests that errand sent. Its tasks file holds errand's first one, and it numbers lines as errand does.
import { readFile } from 'node:fs/promises';
import { chatLoop } from './bare.js';
import { readText, tasksFile } from './fan-out.js';

async function readNumbered(input) {
  const lines = (await readText(input)).trimEnd().split('\n');
  return lines.map((line, index) => `${index + 1}|${line}`).join('\n');
}

console.log(JSON.stringify([await chatLoop(JSON.parse(await readFile(tasksFile, 'utf8')), readNumbered)]));
