import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import type { ErrandHandle } from '../compose/open-errand.ts';
import { openErrand } from '../compose/open-errand.ts';
import { messageOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { visibleStartTime } from '../processes/identity.ts';
import { withoutDeepMessages } from './deep-messages.ts';
import { type McpOptions, mcpServerFactory } from './server.ts';
import { sessionsOfHost } from './wake/index.ts';

export interface StdioOptions extends Pick<McpOptions, 'waitMs'> {
  caller: Omit<McpOptions['caller'], 'id'>;
  env: Environment;
  /** Whether the host's idle sessions may be woken. */
  wake: boolean;
}

/** Room for a batch as large as a tasks file may be. */
const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;

/**
 * Serves the MCP host that started this process, until the host closes stdin or sends a signal. Tasks keep running
 * after that. This module is bundled into a single file, so that an upgrade cannot remove code that a running server
 * has yet to load.
 */
export async function serveHost({ caller, waitMs, env, wake }: StdioOptions): Promise<void> {
  // Most hosts never restart a server, so the server logs an uncaught error and keeps running.
  process.removeAllListeners('uncaughtException').on('uncaughtException', logError);

  const errand = openErrandOnDemand(env);
  const closing = new AbortController();
  const sessions = wake ? sessionsOfHost(caller.host, { env, closing: closing.signal, onError: logError }) : undefined;
  const factory = mcpServerFactory({
    withErrand: errand.withErrand,
    caller: { ...caller, id: callerIdOfHost(caller.cwd) },
    waitMs,
    closing: closing.signal,
    showsDialogs: true,
    waking: sessions && { sessions, onError: logError },
  });
  const input = withoutDeepMessages(process.stdin, process.stdout, MAX_MESSAGE_BYTES);
  const transport = new StdioServerTransport(input, process.stdout, { maxBufferSize: MAX_MESSAGE_BYTES });
  const server = serveStdio(factory, { transport, onerror: logError });

  await new Promise<void>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => resolve());
    const { onclose } = transport;
    transport.onclose = () => {
      onclose?.();
      resolve();
    };
  });
  closing.abort();
  await server.close();
  process.stdin.unpipe().pause();
  await Promise.all([errand.close(), sessions?.close?.()]);
}

/**
 * Opens errand for the first request that needs it. After a failure, such as a locked store, the next request retries.
 */
function openErrandOnDemand(env: Environment) {
  const requestsInFlight = new Set<Promise<unknown>>();
  let opening: Promise<ErrandHandle> | undefined;
  return {
    withErrand<Result>(use: (errand: ErrandHandle) => Promise<Result>): Promise<Result> {
      opening ??= openErrand({ env }).catch((error: unknown) => {
        opening = undefined;
        throw error;
      });
      const result = opening.then(use).finally(() => requestsInFlight.delete(result));
      requestsInFlight.add(result);
      return result;
    },
    /** Lets the requests in flight finish first, so that no submission is left without a runner. */
    async close(): Promise<void> {
      await Promise.allSettled(requestsInFlight);
      await (await opening)?.close();
    },
  };
}

/** The id comes from the host's process, so that the host is still the same caller after it restarts this server. */
function callerIdOfHost(cwd: string): string {
  return ['mcp', process.ppid, visibleStartTime(process.ppid), cwd].join(':');
}

function logError(error: unknown): void {
  process.stderr.write(`errand: ${messageOf(error)}\n`);
}
