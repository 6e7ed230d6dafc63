// Single requests to Codex's app server, for what its command line cannot do. Each resolves with whether it succeeded.

import { spawn } from 'node:child_process';
import { on, once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import manifest from '../../../../package.json' with { type: 'json' };
import { isRecord, type JsonObject } from '../../../core/json.ts';
import type { Environment } from '../../../core/settings.ts';

const TIMEOUT_MS = 10_000;
const HANDSHAKE = {
  clientInfo: { name: 'errand', version: manifest.version },
  capabilities: { experimentalApi: true },
};

interface Connection {
  send(message: string): void;
  next(): Promise<string>;
}

/** Asks the daemon that Codex's interface has started, if there is one. It speaks WebSocket on a Unix socket. */
export async function askDaemon(codexHome: string, method: string, params: JsonObject): Promise<boolean> {
  const { Agent, WebSocket } = await import('undici');
  const socketPath = join(codexHome, 'app-server-control', 'app-server-control.sock');
  const socket = new WebSocket('ws://localhost/', { dispatcher: new Agent({ connect: { socketPath } }) });
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const messages = on(socket, 'message', { signal });
    await Promise.race([once(socket, 'open', { signal }), once(socket, 'error')]);
    const next = async () => String((await messages.next()).value[0].data);
    return await ask({ send: (message) => socket.send(message), next }, method, params);
  } catch {
    return false;
  } finally {
    socket.close();
  }
}

/** Starts a server for the one request. It shares Codex's stored state, but runs none of the person's threads. */
export async function askNewServer(env: Environment, method: string, params: JsonObject): Promise<boolean> {
  const server = spawn('codex', ['app-server'], { env, stdio: ['pipe', 'pipe', 'ignore'], timeout: TIMEOUT_MS });
  for (const emitter of [server, server.stdin]) emitter.on('error', () => {});
  const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
  const connection: Connection = {
    send: (message) => server.stdin.write(`${message}\n`),
    next: async () => (await lines.next()).value,
  };
  return ask(connection, method, params)
    .catch(() => false)
    .finally(() => server.stdin.end());
}

async function ask({ send, next }: Connection, method: string, params: JsonObject): Promise<boolean> {
  async function request(id: number, message: JsonObject): Promise<boolean> {
    send(JSON.stringify({ id, ...message }));
    for (;;) {
      const response: unknown = JSON.parse(await next());
      if (isRecord(response) && response.id === id && !response.method) return !response.error;
    }
  }
  return (await request(1, { method: 'initialize', params: HANDSHAKE })) && request(2, { method, params });
}
