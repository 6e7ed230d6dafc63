// The MCP servers that errand adds to an ACP agent's own.

import type { McpServer } from '@agentclientprotocol/sdk';
import type { DriverContext } from '../../core/driver.ts';
import { oneLine } from '../../core/text.ts';
import { findProgram } from '../../processes/programs.ts';
import { at } from '../shared/fields.ts';
import { addedServers, ERRAND_SERVER } from '../shared/launch-settings.ts';

export function serversFor(context: DriverContext, capabilities: unknown): McpServer[] {
  const pairs = (values: Record<string, string> = {}) =>
    Object.entries(values).map(([name, value]) => ({ name, value }));
  return addedServers(context).flatMap(([name, server]): McpServer[] => {
    if ('command' in server) {
      const [program = '', ...args] = server.command;
      const command = findProgram(program, { env: context.env, cwd: context.folder }) ?? program;
      return [{ name, command, args, env: pairs(server.env) }];
    }
    if (at(capabilities, 'mcpCapabilities.http'))
      return [{ type: 'http', name, url: server.url, headers: pairs(server.headers) }];
    const text = `The MCP server "${name}" was left out: ${context.agent.name} takes none over HTTP.`;
    context.emit({ type: 'warning', text });
    return [];
  });
}

export function addedServerNames({ agent, errandServer }: DriverContext): string[] {
  return [...Object.keys(agent.mcp_servers ?? {}), ...(errandServer ? [ERRAND_SERVER] : [])];
}

export function warnOfFailedServer({ agent, emit }: DriverContext, name: string, why: string): void {
  const loss = name === ERRAND_SERVER ? ', so it could neither delegate nor ask' : '';
  emit({ type: 'warning', text: `${agent.name} did not start the MCP server "${name}"${loss}: ${oneLine(why, 200)}` });
}
