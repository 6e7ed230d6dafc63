import type { DriverContext } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import type { McpServerEntry } from '../../core/settings.ts';
import { expandVariables } from '../../tools/mcp/variables.ts';

/** The name under which every agent program gets errand's own MCP server. */
export const ERRAND_SERVER = 'errand';

/** The MCP servers that errand adds to the program's own. They hold keys, so they must go to it through a pipe. */
export function addedServers({ agent, env, errandServer, emit }: DriverContext): [string, McpServerEntry][] {
  const servers = new Map<string, McpServerEntry>();
  for (const [name, server] of Object.entries(agent.mcp_servers ?? {})) {
    try {
      servers.set(
        name,
        'url' in server
          ? { url: server.url, headers: expandVariables(server.headers, env) }
          : { command: server.command, env: expandVariables(server.env, env) },
      );
    } catch (error) {
      emit({ type: 'warning', text: `The MCP server "${name}" was left out: ${messageOf(error)}.` });
    }
  }
  if (errandServer) servers.set(ERRAND_SERVER, errandServer);
  return [...servers];
}
