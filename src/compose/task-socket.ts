import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { ACCESS_LEVELS } from '../core/access.ts';
import type { DelegationApi } from '../core/delegation.ts';
import { codeOf, describeError, ErrandError, type ErrorCode, messageOf } from '../core/errors.ts';
import { isRecord, isValueTooDeep, parseShallowJson, tooDeepError } from '../core/json.ts';
import type { Caller } from '../core/task.ts';

// Both ends of a task's Unix socket. A process inside the task (`errand` or `errand mcp`) is the client, and the task's
// runner is the server. Each connection carries one call of a `DelegationApi` method: one line of JSON in each direction.
// Closing the connection ends a `wait` or a `land`. The two ends may be of different builds, so fields are only ever added.

const MAX_REQUEST_BYTES = 64 << 20;
const NEWLINE = 0x0a;

/** All that a process inside a task may say about itself as a caller. */
export type SocketCaller = Partial<Pick<Caller, 'cwd' | 'access' | 'defaults'>>;

interface SocketRequest {
  method: keyof DelegationApi;
  args: unknown[];
  /** The caller. Other builds know the field by this name. */
  visitor: SocketCaller;
  /** Set for a `wait` that its caller has aborted. It returns the outcomes as they stand, and marks none as fetched. */
  aborted?: boolean;
}

type SocketResponse = { result: unknown } | { error: { code: ErrorCode; message: string } };

/** The client: a `DelegationApi` that sends every call to the runner of the enclosing task. */
export function delegationOverSocket(
  path: string,
  { cwd, access, defaults }: SocketCaller,
  closed: AbortSignal,
): DelegationApi {
  const forward =
    <Method extends keyof DelegationApi>(method: Method, { signal = closed, aborted = false } = {}) =>
    (...args: Parameters<DelegationApi[Method]>) => {
      const request = { method, args, visitor: { cwd, access, defaults }, aborted };
      return sendRequest(path, request, signal) as ReturnType<DelegationApi[Method]>;
    };
  const orClosed = (signal: AbortSignal | undefined) => (signal ? AbortSignal.any([signal, closed]) : closed);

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
    subagents: forward('subagents'),
    usage: forward('usage'),
    inbox: forward('inbox'),
    dismiss: forward('dismiss'),
    approvals: forward('approvals'),
    approve: forward('approve'),
    deny: forward('deny'),
    steer: forward('steer'),
    stop: forward('stop'),
    diff: forward('diff'),
    merge: forward('merge'),
    discard: forward('discard'),
    attachCommand: forward('attachCommand'),
    rights: forward('rights'),
    land: (request, { signal } = {}) => forward('land', { signal: orClosed(signal) })(request),
    async wait(ids, { signal, ...options } = {}) {
      try {
        return await forward('wait', { signal: orClosed(signal) })(ids, options);
      } catch (error) {
        if (!signal?.aborted) throw error;
        // The abort closed the connection, but an aborted wait must still return the outcomes as they stand.
        return forward('wait', { aborted: true })(ids);
      }
    },
  };
}

async function sendRequest(path: string, request: SocketRequest, signal: AbortSignal): Promise<unknown> {
  signal.throwIfAborted();
  if (isValueTooDeep(request)) throw tooDeepError('The call');
  const socket = connect({ path });
  const disconnect = () => socket.destroy();
  signal.addEventListener('abort', disconnect);
  try {
    socket.write(`${JSON.stringify(request)}\n`);
    const line = await readLine(socket).catch((error) => Promise.reject(unreachableError(error)));
    if (line === undefined) throw unreachableError('the connection was closed');
    const response: SocketResponse = JSON.parse(line);
    if ('error' in response) throw new ErrandError(response.error.code, response.error.message);
    return response.result;
  } finally {
    signal.removeEventListener('abort', disconnect);
    disconnect();
  }
}

function unreachableError(cause: unknown): ErrandError {
  const isBlocked = ['EPERM', 'EACCES'].includes(codeOf(cause) ?? '');
  const advice = isBlocked
    ? "A sandbox blocks its socket. Use errand's MCP tools instead, or do the work yourself."
    : 'The task may have ended.';
  return new ErrandError(
    'runner_unreachable',
    `This call is inside a task whose runner cannot be reached (${messageOf(cause)}). ${advice}`,
  );
}

/** The server: answers the task's processes with the `DelegationApi` that `delegationFor` gives for each request. */
export async function serveDelegation(
  path: string,
  delegationFor: (caller: SocketCaller) => DelegationApi,
): Promise<{ close(): void }> {
  const connections = new Set<Socket>();
  const server = createServer(async (socket) => {
    connections.add(socket);
    const disconnected = new AbortController();
    socket.on('error', () => {});
    socket.on('close', () => {
      connections.delete(socket);
      disconnected.abort();
    });
    const response: SocketResponse = await handleRequest(socket, delegationFor, disconnected.signal).then(
      (result) => ({ result }),
      (error) => ({ error: describeError(error) }),
    );
    socket.end(`${JSON.stringify(response)}\n`);
  });
  // A runner that died leaves its socket file behind.
  rmSync(path, { force: true });
  await once(server.listen(path), 'listening');
  return {
    close() {
      server.close();
      for (const socket of connections) socket.destroy();
    },
  };
}

/** The agent controls the client's end of the socket, so nothing in a request is trusted. */
async function handleRequest(
  socket: Socket,
  delegationFor: (caller: SocketCaller) => DelegationApi,
  disconnected: AbortSignal,
): Promise<unknown> {
  const request = parseShallowJson((await readLine(socket, MAX_REQUEST_BYTES)) ?? 'null', 'The call');
  if (!isRecord(request) || !Array.isArray(request.args) || !isRecord(request.visitor)) {
    throw new ErrandError('invalid_input', 'That is not a call that errand knows.');
  }
  const { cwd, access, defaults } = request.visitor;
  const delegation = delegationFor({
    cwd: typeof cwd === 'string' ? resolve(cwd) : undefined,
    access: ACCESS_LEVELS.find((level) => level === access),
    defaults: isRecord(defaults) ? defaults : undefined,
  });
  // JSON turns an `undefined` argument into `null`, which would bypass the parameter's default.
  const args = request.args.map((arg) => arg ?? undefined);
  if (request.method === 'wait') {
    const signal = request.aborted ? AbortSignal.abort() : disconnected;
    return delegation.wait(args[0], { ...args[1], signal });
  }
  if (request.method === 'land') return delegation.land(args[0], { signal: disconnected });
  // Only own properties count, so that a request cannot call an inherited one such as `constructor`.
  const method = Object.entries(delegation).find(([name]) => name === request.method)?.[1];
  if (!method) {
    throw new ErrandError('unsupported', `This task's runner is of an older build, which has no "${request.method}".`);
  }
  return method(...args);
}

/** The first line of a stream, or `undefined` if the stream closes before the line is complete. */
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
      if (size > maxBytes) {
        reject(new ErrandError('limit_exceeded', `A call from inside a task may be ${maxBytes >> 20} MB at most.`));
      } else {
        resolve(Buffer.concat(chunks).toString());
      }
    };
    stream
      .on('data', onData)
      .on('error', reject)
      .on('close', () => resolve(undefined));
  });
}
