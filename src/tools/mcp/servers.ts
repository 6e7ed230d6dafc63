import type { CallToolResult, Client, Tool as ServerTool } from '@modelcontextprotocol/client';
import type { DriverContext } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { isRecord, type JsonObject } from '../../core/json.ts';
import type { Tool } from '../../core/tool.ts';
import { NO_TIMEOUT_MS } from '../timers.ts';
import { connect } from './connect.ts';

/** The strictest limit among the providers. */
const LONGEST_NAME = 64;

/** The tools of the agent's `mcp_servers`. A server that does not start is a warning: the task may not need it. */
export async function connectServers(context: DriverContext) {
  const attempts = Object.entries(context.agent.mcp_servers ?? {}).map(async ([server, entry]) => {
    try {
      return [{ server, ...(await connect(entry, context)) }];
    } catch (error) {
      const text = `The MCP server ${server} did not start, so its tools are missing: ${messageOf(error)}`;
      if (!context.signal.aborted) context.emit({ type: 'warning', text });
      return [];
    }
  });
  const connections = (await Promise.all(attempts)).flat();

  const names = new Set<string>();
  const offered: Tool[] = [];
  const withheld: Tool[] = [];
  for (const { server, client, tools } of connections) {
    for (const definition of tools) {
      const tool = toolOf(client, definition, claimName(`mcp__${server}__${definition.name}`, names));
      (tool.effect === 'none' || context.spec.settings.access !== 'read' ? offered : withheld).push(tool);
    }
  }
  const close = async () => {
    await Promise.allSettled(connections.map(({ client }) => client.close()));
  };
  return { offered, withheld, close };
}

function claimName(wanted: string, taken: Set<string>): string {
  const valid = wanted.replace(/[^\w-]/g, '_');
  let name = valid.slice(0, LONGEST_NAME);
  for (let count = 2; taken.has(name); count++) name = `${valid.slice(0, LONGEST_NAME - `_${count}`.length)}_${count}`;
  taken.add(name);
  return name;
}

function toolOf(client: Client, definition: ServerTool, name: string): Tool {
  const onlyReads = definition.annotations?.readOnlyHint === true;
  return {
    name,
    description: definition.description ?? definition.title ?? definition.name,
    // Some providers refuse an object schema with no `properties`.
    inputSchema: { properties: {}, ...definition.inputSchema } as JsonObject,
    effect: onlyReads ? 'none' : 'any',
    repeatable: onlyReads,
    async run(input, call) {
      const result = await client.callTool(
        { name: definition.name, arguments: isRecord(input) ? input : {} },
        {
          signal: call.signal,
          // The watchdog alone decides how long a call may take.
          timeout: NO_TIMEOUT_MS,
          onprogress: ({ message, progress }) => call.output(`${message ?? progress}\n`),
        },
      );
      return { text: textOf(result), failed: result.isError === true };
    },
  };
}

function textOf({ content, structuredContent }: CallToolResult): string {
  const parts = content.map((part) => {
    if (part.type === 'text') return part.text;
    if (part.type === 'resource_link') return `${part.name}: ${part.uri}`;
    if (part.type !== 'resource') return `[${part.mimeType}, which cannot be shown]`;
    return 'text' in part.resource ? part.resource.text : `[${part.resource.uri}, which is not text]`;
  });
  return parts.join('\n') || (JSON.stringify(structuredContent) ?? '[No output.]');
}
