import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { getMimeType } from 'hono/utils/mime';
import { enter } from '../compose/enter.ts';
import type { Entrance } from '../compose/entrance.ts';
import { codeOf, ErrandError, messageOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { apiRoutes } from './api.ts';
import { chooseToken, limitBodySize, ownOriginOnly, requireToken, strictHeaders } from './guards.ts';
import { mcpRoute } from './mcp.ts';
import { refusalResponse } from './operation.ts';

interface ServerOptions {
  env: Environment;
  cwd: string;
  /** The folder of the built page. */
  page: string;
  /** Tried in order. 0 is any free one. */
  ports: number[];
}

/**
 * Serves the page, the API and MCP on loopback. `close` affects no task.
 * This is the entry of a bundle in one file, so that an upgrade takes nothing from under a running server.
 */
export async function startServer(options: ServerOptions) {
  const token = chooseToken(options.env);
  const entrance = await enter({ env: options.env });
  const app = createApp(entrance, token, options);
  const answering = new Set<Promise<unknown>>();
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => {
    const answer = listener(request, response).finally(() => answering.delete(answer));
    answering.add(answer);
  });
  const { address, port } = await listen(server, options.ports);
  return {
    url: `http://${address}:${port}`,
    token,
    /** A submission or a merge that is under way is finished first. */
    async close(): Promise<void> {
      server.close().closeAllConnections();
      await Promise.allSettled(answering);
      await entrance.close();
    },
  };
}

function createApp(entrance: Entrance, token: string, { env, cwd, page }: ServerOptions): Hono {
  const site = () => ({ errand: entrance.as({ kind: 'user', cwd }), env, cwd });
  return new Hono()
    .use(strictHeaders, ownOriginOnly)
    .route('/', pageRoutes(page))
    .use(requireToken(token), limitBodySize)
    .route('/api', apiRoutes(site))
    .all('/mcp', mcpRoute(entrance, cwd))
    .notFound(({ req }) => refusalResponse(new ErrandError('not_found', `There is nothing at ${req.path}.`)))
    .onError((error) => refusalResponse(error));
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

/** The addresses of the page's views. */
const VIEW_PATHS = ['/', '/history', '/tasks/:id'];

/** The built page, which holds no data and so needs no token. It is read now, before an upgrade can replace it. */
export function pageRoutes(folder: string): Hono {
  const page = new Hono();
  for (const name of readdirSync(folder)) {
    const content = readFileSync(join(folder, name));
    const isIndex = name === 'index.html';
    const headers = {
      'Content-Type': getMimeType(name) ?? 'application/octet-stream',
      // Every other file has a hash in its name.
      'Cache-Control': isIndex ? 'no-store' : 'max-age=31536000, immutable',
    };
    page.on('GET', isIndex ? VIEW_PATHS : [`/${name}`], (context) => context.body(content, 200, headers));
  }
  return page;
}
