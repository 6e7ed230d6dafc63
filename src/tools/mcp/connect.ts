import {
  Client,
  type FetchLike,
  type Tool as ServerTool,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import type { DriverContext } from '../../core/driver.ts';
import type { McpServerEntry } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { withoutModelKey } from '../output/redaction.ts';
import { networkProblem } from '../web/network.ts';
import { ChildTransport } from './child-transport.ts';
import { expandVariables } from './variables.ts';

export interface Connection {
  client: Client;
  tools: ServerTool[];
}

/** Starts or reaches one server and asks for its tools. */
export async function connect(entry: McpServerEntry, context: DriverContext): Promise<Connection> {
  const transport = await transportFor(entry, context);
  // Some stdio servers exit when they are probed for the newer protocol, so those get the handshake that all know.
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
    const complaint = transport instanceof ChildTransport ? transport.complaint : '';
    throw new Error(oneLine(`${networkProblem(error)}. ${complaint}`, 2200));
  }
}

async function transportFor(entry: McpServerEntry, context: DriverContext) {
  const { env, processes } = context;
  if ('url' in entry) {
    const requestInit = { headers: expandVariables(entry.headers, env) };
    return new StreamableHTTPClientTransport(new URL(entry.url), { requestInit, fetch: await patientFetch() });
  }
  // The user chose this program, and it may keep its state anywhere, so it is not confined.
  return new ChildTransport(processes, {
    command: entry.command,
    env: { ...withoutModelKey(context), ...expandVariables(entry.env, env) },
    role: 'server',
    confine: false,
  });
}

/** Node's own fetch gives up on a response after five silent minutes, and a tool may take longer. */
async function patientFetch(): Promise<FetchLike> {
  const { Agent, fetch } = await import('undici');
  const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });
  return (url, init) => fetch(url, { ...init, dispatcher } as Parameters<typeof fetch>[1]);
}
