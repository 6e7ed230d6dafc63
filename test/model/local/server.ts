import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { createServer } from 'node:net';
import { availableParallelism, getPriority, loadavg, setPriority } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CACHE, llamaServer, localModel } from './install.ts';

const CONTEXT_TOKENS = 4096;
const LOG = join(CACHE, 'llama-server.log');
const OPTIONS = {
  '--ctx-size': CONTEXT_TOKENS,
  '--n-predict': 400,
  '--temp': 0,
  '--seed': 1,
  '--reasoning': 'off',
  // One slot, so that each request finds the tools and the system prompt of the last in the prompt cache.
  '--parallel': 1,
  '--cache-ram': 0,
  // conda-forge builds for every x86 processor, and so converts half floats slowly.
  '--flash-attn': 'off',
  '--cache-type-k': 'f32',
  '--cache-type-v': 'f32',
};

/** Serves the local model on loopback. Gives errand's settings for it, and `close`. */
export async function serveLocalModel(wanted) {
  const program = llamaServer();
  const { name, path, template } = await localModel(wanted);
  const port = await freePort();
  // Its threads spin while they wait for each other, so one too many is far worse than one too few.
  const threads = Math.max(1, Math.floor(availableParallelism() - loadavg()[0] + 0.5));
  const options = { ...OPTIONS, '--model': path, '--host': '127.0.0.1', '--port': port, '--threads': threads };
  if (template) options['--chat-template-file'] = template;

  const log = openSync(LOG, 'w');
  const args = ['--jinja', ...Object.entries(options).flat().map(String)];
  const server = spawn(program, args, { env: { HOME: CACHE }, stdio: ['ignore', log, log] });
  const close = () => server.kill('SIGKILL');
  process.once('exit', close);
  await once(server, 'spawn');
  setPriority(server.pid, Math.max(5, getPriority()));

  const url = `http://127.0.0.1:${port}`;
  while (!(await isHealthy(url))) {
    if (server.exitCode !== null || server.signalCode) throw new Error(`llama-server did not start. See ${LOG}.`);
    await sleep(200);
  }
  return { settings: { model: name, base_url: url }, close };
}

function isHealthy(url) {
  return fetch(`${url}/health`).then(
    ({ ok }) => ok,
    () => false,
  );
}

async function freePort() {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address();
  await once(listener.close(), 'close');
  return port;
}
