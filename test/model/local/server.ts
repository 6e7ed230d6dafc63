import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { createServer } from 'node:net';
import { availableParallelism, getPriority, loadavg, setPriority } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CACHE, llamaServer, localModel, MODEL } from './install.ts';

const LOG = join(CACHE, 'llama-server.log');
const OPTIONS = {
  '--ctx-size': 8192,
  '--n-predict': 400,
  // The sampling that the model's makers advise. At temperature 0, a second try would only repeat the first.
  '--temp': 0.6,
  '--top-p': 0.95,
  '--reasoning': 'off',
  '--parallel': 1,
};

/** Serves the local model on loopback. Gives errand's settings for it, and `close`. */
export async function serveLocalModel() {
  const program = await llamaServer();
  const path = await localModel();
  const port = await freePort();
  // Its threads spin while they wait for each other, so one too many is far worse than one too few.
  const threads = Math.max(1, Math.floor(availableParallelism() - loadavg()[0] + 0.5));
  const options = { ...OPTIONS, '--model': path, '--host': '127.0.0.1', '--port': port, '--threads': threads };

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
  return { settings: { model: MODEL, base_url: url }, close };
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
