import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { ACCESS_LEVELS } from '../core/access.ts';
import type { Delegation } from '../core/delegation.ts';
import { codeOf, ErrandError, type ErrorCode, messageOf, refusalOf } from '../core/errors.ts';
import { isRecord } from '../core/json.ts';
import type { CallerOptions } from './open-errand.ts';

/**
 * One call a connection: a line of JSON each way. Closing the connection ends a wait. The two ends may be of
 * different builds, so fields are only ever added.
 */
export interface Call {
  method: keyof Delegation;
  args: unknown[];
  visitor: Pick<CallerOptions, 'cwd' | 'access' | 'defaults'>;
  /** For a wait that its caller has given up: how things stand, without counting as fetched. */
  aborted?: boolean;
}

export type Reply = { result: unknown } | { error: { code: ErrorCode; message: string } };

const NEWLINE = 0x0a;

/** The first line of a stream, or `undefined` if it ends before that. */
export function readLine(stream: Readable, maxBytes = Number.POSITIVE_INFINITY): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const onData = (chunk: Buffer) => {
      const end = chunk.indexOf(NEWLINE);
      chunks.push(end < 0 ? chunk : chunk.subarray(0, end));
      size += chunk.length;
      if (end < 0 && size <= maxBytes) return;
      stream.off('data', onData);
      if (size > maxBytes)
        reject(new ErrandError('limit_exceeded', `A call from inside a task may be ${maxBytes >> 20} MB at most.`));
      else resolve(Buffer.concat(chunks).toString());
    };
    stream
      .on('data', onData)
      .on('error', reject)
      .on('close', () => resolve(undefined));
  });
}

/** errand as the enclosing task, through that task's socket. */
export function delegationOverSocket(
  path: string,
  { cwd, access, defaults }: CallerOptions,
  closed: AbortSignal,
): Delegation {
  const visitor = { cwd, access, defaults };
  const forward =
    <Method extends keyof Delegation>(method: Method, { signal = closed, aborted = false } = {}) =>
    (...args: Parameters<Delegation[Method]>) =>
      exchange(path, { method, args, visitor, aborted }, signal) as ReturnType<Delegation[Method]>;

  return {
    delegate: forward('delegate'),
    run: forward('run'),
    ask: forward('ask'),
    resume: forward('resume'),
    show: forward('show'),
    list: forward('list'),
    detail: forward('detail'),
    logs: forward('logs'),
    unfetched: forward('unfetched'),
    agents: forward('agents'),
    steer: forward('steer'),
    stop: forward('stop'),
    diff: forward('diff'),
    merge: forward('merge'),
    discard: forward('discard'),
    rights: forward('rights'),
    async wait(ids, { signal, ...options } = {}) {
      try {
        return await forward('wait', { signal: signal ? AbortSignal.any([signal, closed]) : closed })(ids, options);
      } catch (error) {
        if (!signal?.aborted) throw error;
        return forward('wait', { aborted: true })(ids);
      }
    },
  };
}

async function exchange(path: string, call: Call, signal: AbortSignal): Promise<unknown> {
  signal.throwIfAborted();
  const socket = connect({ path });
  const hangUp = () => socket.destroy();
  signal.addEventListener('abort', hangUp);
  try {
    socket.write(`${JSON.stringify(call)}\n`);
    const line = await readLine(socket).catch((error) => Promise.reject(unreachable(error)));
    if (line === undefined) throw unreachable('the connection was closed');
    const reply: Reply = JSON.parse(line);
    if ('error' in reply) throw new ErrandError(reply.error.code, reply.error.message);
    return reply.result;
  } finally {
    signal.removeEventListener('abort', hangUp);
    hangUp();
  }
}

function unreachable(cause: unknown): ErrandError {
  const isBlocked = ['EPERM', 'EACCES'].includes(codeOf(cause) ?? '');
  const advice = isBlocked
    ? "A sandbox blocks its socket. Use errand's MCP tools instead, or do the work yourself."
    : 'The task may have ended.';
  return new ErrandError(
    'runner_unreachable',
    `This call is inside a task whose runner cannot be reached (${messageOf(cause)}). ${advice}`,
  );
}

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
