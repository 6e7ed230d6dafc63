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
import { elicitationOf, InputRequired, retryOf } from './approvals/elicitation.ts';
import { HostApprovals } from './approvals/host-approvals.ts';
import { INSTRUCTIONS, toolsFor, WAKE_INSTRUCTIONS } from './definitions.ts';
import { hostByClientName, type McpHost } from './hosts.ts';
import type { RunInServer } from './landings.ts';
import type { McpToolCall } from './tool-calls.ts';
import { errorResult, isToolName, McpToolHandler } from './tool-calls.ts';
import type { HostSessions } from './wake/sessions.ts';
import { WakeUps } from './wake/wake-ups.ts';

export interface McpOptions {
  /** Provides an open `ErrandHandle` for the length of one request. The handshake never needs one. */
  withErrand<Result>(use: (errand: ErrandHandle) => Promise<Result>): Promise<Result>;
  /**
   * Describes the hosts as callers. Each host's caller id is `id` plus its client name. `host` overrides the kind of
   * host that the client name suggests.
   */
  caller: Pick<CallerOptions, 'cwd' | 'access' | 'defaults' | 'trust'> & { id: string; host?: McpHost };
  /** The longest that a tool call may wait. Default: a little under the host's default timeout. */
  waitMs?: number;
  /** Aborted when the server is about to close, which ends the landings that go on in it. */
  closing?: AbortSignal;
  /**
   * Lets a host's user answer approvals in its dialogs. This needs a host that started the server, since a client that
   * only holds a token may be any agent that has read the token.
   */
  showsDialogs?: boolean;
  /** Lets the server wake the sessions of the host that started it. */
  waking?: { sessions: HostSessions; onError(error: unknown): void };
}

const ALL_RIGHTS = { delegate: true, ask: true };

/**
 * errand's MCP server, for the SDK's `serveStdio` or `createMcpHandler`, in both the 2025 and the 2026 protocol. The
 * SDK creates a server for each connection or even each request, so the factory keeps the state that must last longer.
 */
export function mcpServerFactory({
  withErrand,
  caller,
  waitMs,
  showsDialogs = false,
  waking,
  closing = new AbortController().signal,
}: McpOptions): McpServerFactory {
  const runInServer: RunInServer = (work) => withErrand(() => work(closing));
  const handlersByClientName = new Map<string, McpToolHandler>();

  function handlerFor(clientName: string, errand: ErrandHandle): McpToolHandler {
    const existing = handlersByClientName.get(clientName);
    if (existing) return existing;
    const host = caller.host ?? hostByClientName(clientName);
    const delegation = errand.delegationFor({ ...caller, id: `${caller.id}:${clientName}`, kind: 'agent', host });
    const approvals =
      errand.taskId === undefined
        ? new HostApprovals(delegation, errand.delegationFor({ kind: 'user', cwd: caller.cwd }))
        : undefined;
    // Inside a task, the host is one of errand's workers, whose task is over when its turn ends.
    const wakeUps =
      waking &&
      approvals &&
      new WakeUps({ ...waking, source: { delegation, approvals }, onChange: errand.onChange, closing });
    const handler = new McpToolHandler(delegation, { host, waitMs, runInServer, approvals, wakeUps });
    handlersByClientName.set(clientName, handler);
    return handler;
  }

  /** Only a host that runs inside a task can lack the right to delegate or to ask. */
  async function callerRights(errand: ErrandHandle) {
    if (errand.taskId === undefined) return ALL_RIGHTS;
    return errand.delegationFor({ ...caller, kind: 'agent' }).rights();
  }

  return ({ requestInfo }) => {
    // The SDK's high-level server would reject sloppy arguments, which the tools accept. It would also reject a call of
    // a tool that is not listed, where errand explains why the caller may not use that tool.
    const server = new Server(
      { name: 'errand', version: manifest.version },
      { capabilities: { tools: {} }, instructions: waking ? `${INSTRUCTIONS} ${WAKE_INSTRUCTIONS}` : INSTRUCTIONS },
    );
    server.setRequestHandler('tools/list', async () => ({
      // If errand cannot be opened, each tool call says why. A failed listing would only make the host drop the server.
      tools: toolsFor(await withErrand(callerRights).catch(() => ALL_RIGHTS)),
    }));
    // Some hosts send `null` for no arguments, which the protocol's schema would refuse.
    server.use('tools/call', ({ params, ...request }, context, next) =>
      next({ ...request, params: { ...params, arguments: params?.arguments ?? {} } }, context),
    );
    server.setRequestHandler('tools/call', async ({ params: { name, arguments: input = {} } }, context) => {
      if (!isToolName(name)) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool ${name}.`);
      const elicitation = showsDialogs ? elicitationOf(context, server) : undefined;
      const call = { ...toolCallOf(context), elicitation, retry: retryOf(context) };
      const result = await withErrand((errand) =>
        handlerFor(clientNameOf(context, server, requestInfo), errand).handle(name, input, call),
      ).catch((error: unknown) => (error instanceof InputRequired ? error : errorResult(error)));
      if (result instanceof InputRequired) return result.result;
      const { text, isError } = result;
      return { content: [{ type: 'text', text }], ...(isError && { isError }) };
    });
    return server;
  };
}

/**
 * In the 2026 protocol, each request names its client. In earlier versions only the handshake does. The HTTP server
 * keeps nothing from a handshake, so there the User-Agent header has to do.
 */
function clientNameOf({ mcpReq }: ServerContext, server: Server, request: Request | undefined): string {
  const envelope: Record<string, unknown> = { ...mcpReq.envelope };
  const clientInfo = envelope[CLIENT_INFO_META_KEY] ?? server.getClientVersion();
  const name = isRecord(clientInfo) ? String(clientInfo.name) : request?.headers.get('User-Agent');
  return oneLine(name ?? '', 100);
}

function toolCallOf({ mcpReq }: ServerContext): McpToolCall {
  const call = { startedAt: performance.now(), signal: mcpReq.signal, meta: mcpReq._meta };
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return { ...call, sendProgress: undefined };
  let progress = 0;
  const sendProgress = (message: string) =>
    mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress: ++progress, message } });
  return { ...call, sendProgress };
}
