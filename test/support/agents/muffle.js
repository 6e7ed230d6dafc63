#!/usr/bin/env node
// Usage: muffle.js FLAG PROGRAM [ARG...]
// Runs an agent program, and holds back what it prints for as long as the file FLAG exists. Its requests get through.
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';

const [flag, program, ...args] = process.argv.slice(2);
const child = spawn(program, args, { stdio: ['inherit', 'pipe', 'ignore'] });
const held = [];

function release() {
  if (!existsSync(flag)) for (const line of held.splice(0)) console.log(line);
}

function isRequest(line) {
  const { type, id, method } = line.startsWith('{') ? JSON.parse(line) : {};
  return type === 'control_request' || (method !== undefined && id !== undefined);
}

createInterface({ input: child.stdout }).on('line', (line) => {
  if (isRequest(line)) console.log(line);
  else held.push(line);
  release();
});
child.on('close', (code) => {
  process.exitCode = code ?? 1;
});
