import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { enter } from '../compose/enter.ts';
import type { Entrance } from '../compose/entrance.ts';
import { codeOf, ErrandError, messageOf } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { apiRoutes } from './api/index.ts';
import { boundedBody, chooseToken, ownOriginOnly, requireToken, strictHeaders } from './guards.ts';
import { mcpRoute } from './mcp.ts';
import { pageRoutes } from './page.ts';
import { refuse } from './refusals.ts';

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
    .use(requireToken(token), boundedBody)
    .route('/api', apiRoutes(site))
    .all('/mcp', mcpRoute(entrance, cwd))
    .notFound(({ req }) => refuse(new ErrandError('not_found', `There is nothing at ${req.path}.`)))
    .onError((error) => refuse(error));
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
