import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import type { ErrandHandle } from '../compose/open-errand.ts';
import { openErrand } from '../compose/open-errand.ts';
import { messageOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { identify } from '../processes/identity.ts';
import { type McpOptions, mcpServerFactory } from './server.ts';

export interface StdioOptions extends Pick<McpOptions, 'waitMs'> {
  visitor: Omit<McpOptions['visitor'], 'id'>;
  env: Environment;
}

/** Room for a batch as large as a tasks file may be. */
const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;

/**
 * Serves the host that started this process, until it closes stdin or sends a signal. The work goes on.
 * This is the entry of a bundle in one file, so that an upgrade takes nothing from under a running server.
 */
export async function serveHost({ visitor, waitMs, env }: StdioOptions): Promise<void> {
  // Most hosts never restart a server, so it carries on whatever happens.
  process.removeAllListeners('uncaughtException').on('uncaughtException', complain);

  const entrance = lazyEntrance(env);
  const factory = mcpServerFactory({
    withEntrance: entrance.lend,
    visitor: { ...visitor, id: hostId(visitor.cwd) },
    waitMs,
  });
  const transport = new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: MAX_MESSAGE_BYTES });
  const server = serveStdio(factory, { transport, onerror: complain });

  await new Promise<void>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => resolve());
    const { onclose } = transport;
    transport.onclose = () => {
      onclose?.();
      resolve();
    };
  });
  await server.close();
  await entrance.close();
}

/** Entered on first use, and tried again after a failure, such as a store that was locked. */
function lazyEntrance(env: Environment) {
  const borrowers = new Set<Promise<unknown>>();
  let entering: Promise<ErrandHandle> | undefined;
  return {
    lend<Result>(use: (entrance: ErrandHandle) => Promise<Result>): Promise<Result> {
      entering ??= openErrand({ env }).catch((error: unknown) => {
        entering = undefined;
        throw error;
      });
      const result = entering.then(use).finally(() => borrowers.delete(result));
      borrowers.add(result);
      return result;
    },
    /** A submission that is under way is finished first, so that it is not left without a runner. */
    async close(): Promise<void> {
      await Promise.allSettled(borrowers);
      await (await entering)?.close();
    },
  };
}

/** Named after the host's process, so that a server which the host restarts is still the same caller. */
function hostId(cwd: string): string {
  return ['mcp', process.ppid, identify(process.ppid)?.startTime, cwd].join(':');
}

function complain(error: unknown): void {
  process.stderr.write(`errand: ${messageOf(error)}\n`);
}
