import {
  CLIENT_INFO_META_KEY,
  type McpServerFactory,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  type ServerContext,
} from '@modelcontextprotocol/server';
import manifest from '../../package.json' with { type: 'json' };
import type { CallerOptions, ErrandHandle } from '../compose/open-errand.ts';
import { isRecord } from '../core/json.ts';
import { oneLine } from '../core/text.ts';
import { INSTRUCTIONS, toolsFor } from './definitions.ts';
import { hostByClientName, type McpHost } from './hosts.ts';
import type { McpToolCall } from './tool-calls.ts';
import { errorResult, isToolName, McpToolHandler } from './tool-calls.ts';

export interface McpOptions {
  /** Lends the way into errand for the length of one request. The handshake never needs it. */
  withEntrance<Result>(use: (entrance: ErrandHandle) => Promise<Result>): Promise<Result>;
  /** Who the clients are. Each gets an id of its own from `id` and its name. `host` overrides what that name tells. */
  visitor: Pick<CallerOptions, 'cwd' | 'access' | 'defaults' | 'trust'> & { id: string; host?: McpHost };
  /** The longest that a call may wait. Default: what the host bears. */
  waitMs?: number;
}

const ALL_RIGHTS = { delegate: true, ask: true };

/**
 * errand's MCP server, for `serveStdio` or `createMcpHandler`, in both eras of the protocol. Those make a server for
 * each connection or even each request, so what is remembered about a client is kept here.
 */
export function mcpServerFactory({ withEntrance, visitor, waitMs }: McpOptions): McpServerFactory {
  const clients = new Map<string, McpToolHandler>();

  function clientNamed(name: string, entrance: ErrandHandle): McpToolHandler {
    const host = visitor.host ?? hostByClientName(name);
    const client =
      clients.get(name) ??
      new McpToolHandler(entrance.as({ ...visitor, id: `${visitor.id}:${name}`, kind: 'agent', host }), {
        host,
        waitMs,
      });
    clients.set(name, client);
    return client;
  }

  async function rightsAt(entrance: ErrandHandle) {
    return entrance.taskId === undefined ? ALL_RIGHTS : entrance.as({ ...visitor, kind: 'agent' }).rights();
  }

  return ({ requestInfo }) => {
    // The low-level server, since the tools take sloppy arguments and a tool that is not offered is refused in words.
    const server = new Server(
      { name: 'errand', version: manifest.version },
      { capabilities: { tools: {} }, instructions: INSTRUCTIONS },
    );
    server.setRequestHandler('tools/list', async () => ({
      // If errand cannot be reached, a call says why. A failed listing would only make the host drop the server.
      tools: toolsFor(await withEntrance(rightsAt).catch(() => ALL_RIGHTS)),
    }));
    // Some clients send `null` for no arguments, which the protocol's schema would refuse.
    server.use('tools/call', ({ params, ...request }, context, next) =>
      next({ ...request, params: { ...params, arguments: params?.arguments ?? {} } }, context),
    );
    server.setRequestHandler('tools/call', async ({ params: { name, arguments: input = {} } }, context) => {
      if (!isToolName(name)) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool ${name}.`);
      const call = callOf(context);
      const { text, isError } = await withEntrance((entrance) =>
        clientNamed(clientNameOf(context, server, requestInfo), entrance).answer(name, input, call),
      ).catch(errorResult);
      return { content: [{ type: 'text', text }], ...(isError && { isError }) };
    });
    return server;
  };
}

/** Since 2026 each request names its client. Before that only the handshake did, of which HTTP keeps nothing. */
function clientNameOf({ mcpReq }: ServerContext, server: Server, request: Request | undefined): string {
  const envelope: Record<string, unknown> = { ...mcpReq.envelope };
  const info = envelope[CLIENT_INFO_META_KEY] ?? server.getClientVersion();
  return oneLine(isRecord(info) ? String(info.name) : (request?.headers.get('User-Agent') ?? ''), 100);
}

function callOf({ mcpReq }: ServerContext): McpToolCall {
  const progressToken = mcpReq._meta?.progressToken;
  let progress = 0;
  return {
    startedAt: performance.now(),
    signal: mcpReq.signal,
    progress:
      progressToken === undefined
        ? undefined
        : (message) =>
            mcpReq.notify({
              method: 'notifications/progress',
              params: { progressToken, progress: ++progress, message },
            }),
  };
}
