import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import {
  type CallToolResult,
  Client,
  type JSONRPCMessage,
  ReadBuffer,
  type Tool as ServerTool,
  StreamableHTTPClientTransport,
  serializeMessage,
  type Transport,
} from '@modelcontextprotocol/client';
import { LONGEST_TIMER_MS } from '../core/clock.ts';
import type { DriverContext } from '../core/driver.ts';
import { messageOf } from '../core/errors.ts';
import { isRecord, type JsonObject } from '../core/json.ts';
import type { SpawnRequest, TaskProcesses } from '../core/processes.ts';
import { proxiesWithPassword } from '../core/secrets.ts';
import type { McpServerEntry } from '../core/settings.ts';
import { oneLine } from '../core/text.ts';
import type { Tool } from '../core/tool.ts';
import { expandVariables, withoutModelKey } from './secrets.ts';
import { fetchByProxy } from './web/fetch.ts';
import { networkProblem } from './web/network.ts';

/** The strictest limit that a model provider puts on a tool's name. */
const MAX_NAME_LENGTH = 64;

/**
 * Connects to the agent's `mcp_servers` and returns their tools. A server that does not start is only a warning,
 * because the task may not need it.
 */
export async function connectServers(context: DriverContext) {
  const connecting = Object.entries(context.agent.mcp_servers ?? {}).map(async ([server, entry]) => {
    try {
      return [{ server, ...(await connect(entry, context)) }];
    } catch (error) {
      const text = `The MCP server ${server} did not start, so its tools are missing: ${messageOf(error)}`;
      if (!context.signal.aborted) context.emit({ type: 'warning', text });
      return [];
    }
  });
  const connections = (await Promise.all(connecting)).flat();

  const names = new Set<string>();
  const offered: Tool[] = [];
  const withheld: Tool[] = [];
  for (const { server, client, tools } of connections) {
    for (const definition of tools) {
      const tool = toolOf(client, definition, claimName(`mcp__${server}__${definition.name}`, names));
      const isAllowed = tool.effect === 'none' || context.spec.settings.access !== 'read';
      if (isAllowed) offered.push(tool);
      else withheld.push(tool);
    }
  }
  const close = async () => {
    await Promise.allSettled(connections.map(({ client }) => client.close()));
  };
  return { offered, withheld, close };
}

function claimName(wanted: string, taken: Set<string>): string {
  const valid = wanted.replace(/[^\w-]/g, '_');
  let name = valid.slice(0, MAX_NAME_LENGTH);
  for (let count = 2; taken.has(name); count++) {
    const suffix = `_${count}`;
    name = valid.slice(0, MAX_NAME_LENGTH - suffix.length) + suffix;
  }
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
          timeout: LONGEST_TIMER_MS,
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

interface ServerConnection {
  client: Client;
  tools: ServerTool[];
}

/** Starts or connects to one server, and asks for its tools. */
async function connect(entry: McpServerEntry, context: DriverContext): Promise<ServerConnection> {
  const transport = transportFor(entry, context);
  // Some stdio servers exit when they are probed for the newer protocol, so stdio always uses the older handshake.
  const mode = 'url' in entry ? 'auto' : 'legacy';
  const client = new Client({ name: 'errand', version: '1' }, { versionNegotiation: { mode } });
  // A server that hangs must leave the task time to start without it.
  const timeout = context.spec.settings.startup / 2;
  const options = { timeout, signal: AbortSignal.any([context.signal, AbortSignal.timeout(Math.ceil(timeout))]) };
  try {
    await client.connect(transport, options);
    return { client, tools: (await client.listTools(undefined, options)).tools };
  } catch (error) {
    await transport.close();
    const errorOutput = transport instanceof ChildTransport ? transport.errorOutput : '';
    throw new Error(oneLine(`${networkProblem(error)}. ${errorOutput}`, 2200));
  }
}

function transportFor(entry: McpServerEntry, context: DriverContext) {
  const { env, processes } = context;
  if ('url' in entry) {
    const requestInit = { headers: expandVariables(entry.headers, env) };
    return new StreamableHTTPClientTransport(new URL(entry.url), {
      requestInit,
      fetch: (url, init) => fetchByProxy(env, url, init),
    });
  }
  // The server is not sandboxed, because the user chose the program and it may keep its state anywhere.
  return new ChildTransport(processes, {
    command: entry.command,
    env: { ...withoutModelKey(context), ...expandVariables(entry.env, env) },
    secrets: proxiesWithPassword(env),
    role: 'server',
    confine: false,
  });
}

/**
 * Carries MCP over a child process's stdio. The SDK's own transport would start a process that the task cannot track.
 */
class ChildTransport implements Transport {
  onclose: Transport['onclose'];
  onerror: Transport['onerror'];
  onmessage: Transport['onmessage'];
  /** The end of the server's stderr. */
  errorOutput = '';
  readonly #processes: TaskProcesses;
  readonly #request: SpawnRequest;
  readonly #buffer = new ReadBuffer();
  #child: ChildProcessWithoutNullStreams | undefined;
  #ending: Promise<void> | undefined;

  constructor(processes: TaskProcesses, request: SpawnRequest) {
    this.#processes = processes;
    this.#request = request;
  }

  async start(): Promise<void> {
    const child = await this.#processes.spawn(this.#request);
    this.#child = child;
    child.stdout.on('data', (chunk: Buffer) => this.#receive(chunk));
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.errorOutput = (this.errorOutput + text).slice(-2000);
    });
    child.stdin.on('error', (error) => this.onerror?.(error));
    // Processes that the server started could keep its pipes open and leave a call waiting, so they end with the
    // server.
    child.once('exit', () => this.close().catch(() => {}));
    child.once('close', () => this.onclose?.());
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    if (!this.#child) return;
    this.#child.stdin.end();
    this.#ending ??= this.#processes.end(this.#child);
    await this.#ending;
  }

  #receive(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch {
      this.errorOutput = 'It sent a message that is too large.';
      this.close().catch(() => {});
    }
    while (this.#deliverOne());
  }

  #deliverOne(): boolean {
    try {
      const message = this.#buffer.readMessage();
      if (message === null) return false;
      this.onmessage?.(message);
    } catch (error) {
      // Some servers log to stdout by mistake, so a bad line is skipped and reading goes on.
      if (error instanceof Error) this.onerror?.(error);
    }
    return true;
  }
}
