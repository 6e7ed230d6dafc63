import { resolve } from 'node:path';
import { createMcpHandler, type McpHttpHandler } from '@modelcontextprotocol/server';
import type { Handler } from 'hono';
import { z } from 'zod';
import type { ErrandHandle } from '../compose/open-errand.ts';
import { requireFolder } from '../config/folders.ts';
import { ACCESS_LEVELS } from '../core/access.ts';
import { parseDuration } from '../core/duration.ts';
import { MCP_HOSTS } from '../mcp/hosts.ts';
import { mcpServerFactory } from '../mcp/server.ts';
import { MAX_BODY_BYTES } from './guards.ts';
import { validate } from './operation.ts';

/** Each query parameter means the same as the flag of that name in `errand mcp`. */
const Query = z.strictObject({
  cwd: z.string().default('.'),
  access: z.enum(ACCESS_LEVELS).optional(),
  host: z.enum(MCP_HOSTS).optional(),
  wait: z.string().optional(),
});

/**
 * Serves MCP over Streamable HTTP. There are no MCP sessions: a caller is identified by the query in its URL and by its
 * client name.
 */
export function mcpRoute(handle: ErrandHandle, folder: string): Handler {
  const handlers = new Map<string, McpHttpHandler>();

  function handlerFor(id: string, { cwd, wait, ...caller }: z.infer<typeof Query>): McpHttpHandler {
    const factory = mcpServerFactory({
      withErrand: (use) => use(handle),
      caller: { ...caller, id, cwd: requireFolder(resolve(folder, cwd), 'cwd') },
      waitMs: wait === undefined ? undefined : parseDuration(wait, 'wait'),
    });
    return createMcpHandler(factory, { maxRequestBodySize: MAX_BODY_BYTES });
  }

  return ({ req }) => {
    const query = validate(Query, req.query(), 'The query');
    const id = `mcp:${folder}:${JSON.stringify(query)}`;
    const handler = handlers.get(id) ?? handlerFor(id, query);
    handlers.set(id, handler);
    return handler.fetch(req.raw);
  };
}
