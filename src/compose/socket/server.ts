import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { resolve } from 'node:path';
import { ACCESS_LEVELS } from '../../core/access.ts';
import type { Delegation } from '../../core/delegation.ts';
import { ErrandError, refusalOf } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import { type Call, type Reply, readLine } from './protocol.ts';

const LARGEST_CALL_BYTES = 64 << 20;

type Bind = (visitor: Partial<Call['visitor']>) => Delegation;

/** Serves a task's `Delegation` to its own processes. */
export async function serveDelegation(path: string, bind: Bind): Promise<{ close(): void }> {
  const connections = new Set<Socket>();
  const server = createServer(async (socket) => {
    connections.add(socket);
    const hungUp = new AbortController();
    socket.on('error', () => {});
    socket.on('close', () => {
      connections.delete(socket);
      hungUp.abort();
    });
    const reply: Reply = await answer(socket, bind, hungUp.signal).then(
      (result) => ({ result }),
      (error) => ({ error: refusalOf(error) }),
    );
    socket.end(`${JSON.stringify(reply)}\n`);
  });
  // A runner that died leaves its socket behind.
  rmSync(path, { force: true });
  await once(server.listen(path), 'listening');
  return {
    close() {
      server.close();
      for (const socket of connections) socket.destroy();
    },
  };
}

/** The other end is the agent's to control, so nothing in a call is taken on trust. */
async function answer(socket: Socket, bind: Bind, signal: AbortSignal): Promise<unknown> {
  const call: unknown = JSON.parse((await readLine(socket, LARGEST_CALL_BYTES)) ?? 'null');
  if (!isRecord(call) || !Array.isArray(call.args) || !isRecord(call.visitor)) {
    throw new ErrandError('invalid_input', 'That is not a call that errand knows.');
  }
  const { cwd, access, defaults } = call.visitor;
  const delegation = bind({
    cwd: typeof cwd === 'string' ? resolve(cwd) : undefined,
    access: ACCESS_LEVELS.find((level) => level === access),
    defaults: isRecord(defaults) ? defaults : undefined,
  });
  const args = call.args.map((arg) => arg ?? undefined);
  if (call.method === 'wait')
    return delegation.wait(args[0], { ...args[1], signal: call.aborted ? AbortSignal.abort() : signal });
  const method = Object.entries(delegation).find(([name]) => name === call.method)?.[1];
  if (!method)
    throw new ErrandError('unsupported', `This task's runner is of an older build, which has no "${call.method}".`);
  return method(...args);
}
