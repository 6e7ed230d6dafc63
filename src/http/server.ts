// The server of `errand ui`. This file is the entry of a bundle that is built as one file, so that an upgrade cannot
// remove code that a running server needs.

import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { getMimeType } from 'hono/utils/mime';
import type { ErrandHandle } from '../compose/open-errand.ts';
import { openErrand } from '../compose/open-errand.ts';
import { codeOf, ErrandError, messageOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { apiRoutes } from './api.ts';
import {
  chooseToken,
  limitBodySize,
  limitNesting,
  mcpTokenOf,
  ownOriginOnly,
  requireToken,
  strictHeaders,
} from './guards.ts';
import { Landings } from './landings.ts';
import { mcpRoute } from './mcp.ts';
import { refusalResponse } from './operation.ts';

/** The paths of the page's views. Each is answered with index.html. */
const VIEW_PATHS = ['/', '/now', '/history', '/usage', '/tasks/:id'];

interface ServerOptions {
  env: Environment;
  cwd: string;
  /** The folder of the built page. */
  page: string;
  /** The ports to try, in order. 0 means any free port. */
  ports: number[];
  startedByAgent: boolean;
}

/** Serves the page, the API and MCP on loopback. Closing the server affects no task. */
export async function startServer(options: ServerOptions) {
  const token = chooseToken(options.env);
  const handle = await openErrand({ env: options.env });
  const landings = new Landings();
  const app = createApp(handle, token, landings, options);
  const inFlight = new Set<Promise<unknown>>();
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => {
    const handled = listener(request, response).finally(() => inFlight.delete(handled));
    inFlight.add(handled);
  });
  const { address, port } = await listen(server, options.ports);
  return {
    url: `http://${address}:${port}`,
    token,
    mcpToken: mcpTokenOf(token),
    /** Drops every connection and stops the landings, but lets a submission or a merge that is under way finish. */
    async close(): Promise<void> {
      server.close().closeAllConnections();
      await landings.stopAll();
      await Promise.allSettled(inFlight);
      await handle.close();
    },
  };
}

function createApp(handle: ErrandHandle, token: string, landings: Landings, options: ServerOptions): Hono {
  const { env, cwd, page, startedByAgent } = options;
  const serverContext = () => ({
    delegation: handle.delegationFor({ kind: 'user', cwd }),
    env,
    cwd,
    landings,
    startedByAgent,
  });
  return new Hono()
    .use(strictHeaders, ownOriginOnly)
    .route('/', pageRoutes(page))
    .use(requireToken(token), limitBodySize, limitNesting)
    .route('/api', apiRoutes(serverContext))
    .all('/mcp', mcpRoute(handle, cwd))
    .notFound(({ req }) => refusalResponse(new ErrandError('not_found', `There is nothing at ${req.path}.`)))
    .onError((error) => refusalResponse(error));
}

/**
 * Serves the built page, which holds no data and so needs no token. The files are read into memory at the start,
 * because an upgrade may replace them later.
 */
function pageRoutes(folder: string): Hono {
  const page = new Hono();
  for (const name of readdirSync(folder)) {
    const content = readFileSync(join(folder, name));
    const isIndex = name === 'index.html';
    const headers = {
      'Content-Type': getMimeType(name) ?? 'application/octet-stream',
      // Every file but index.html has a hash of its content in its name, so a browser may keep it.
      'Cache-Control': isIndex ? 'no-store' : 'max-age=31536000, immutable',
    };
    page.on('GET', isIndex ? VIEW_PATHS : [`/${name}`], (context) => context.body(content, 200, headers));
  }
  return page;
}

async function listen(server: Server, [port, ...others]: number[]): Promise<AddressInfo> {
  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
    return server.address() as AddressInfo;
  } catch (cause) {
    if (others.length > 0) return listen(server, others);
    const problem = codeOf(cause) === 'EADDRINUSE' ? 'is in use' : `cannot be used (${messageOf(cause)})`;
    throw new ErrandError('invalid_input', `Port ${port} ${problem}. Choose another with --port.`, { cause });
  }
}
