import { connect } from 'node:net';
import type { Delegation } from '../../core/delegation.ts';
import { codeOf, ErrandError, messageOf } from '../../core/errors.ts';
import type { Visitor } from '../entrance.ts';
import { type Call, type Reply, readLine } from './protocol.ts';

/** errand as the enclosing task, through that task's socket. */
export function delegationOverSocket(
  path: string,
  { cwd, access, defaults }: Visitor,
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
