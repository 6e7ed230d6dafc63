import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expect, onTestFinished } from 'vitest';
import { CLI } from './world.ts';

export const ERAS = { 2025: 'legacy', 2026: { pin: '2026-07-28' } };

/**
 * The official client on `errand mcp`, closed after the test. `call` gives the reply's JSON, having checked that it is
 * one text block within the size limit; `finish` follows `next` until nothing is running. With `onDialog`, the
 * client has elicitation, and that function stands for its user.
 */
export async function connect(
  world,
  { era = 2025, name = 'a-host', args = [], cwd = world.cwd, env, cli = CLI, onDialog } = {},
) {
  const client = new Client(
    { name, version: '1.0.0' },
    { versionNegotiation: { mode: ERAS[era] }, capabilities: onDialog ? { elicitation: {} } : {} },
  );
  if (onDialog)
    client.setRequestHandler('elicitation/create', ({ params }, { mcpReq }) => onDialog(params, mcpReq.signal));
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [cli, 'mcp', ...args],
    cwd,
    env: { ...world.env, ...env },
  });
  await client.connect(transport);
  onTestFinished(() => client.close());

  async function call(tool, input = {}, options = {}) {
    const { content, isError = false } = await client.callTool({ name: tool, arguments: input }, options);
    expect(content).toEqual([{ type: 'text', text: expect.any(String) }]);
    expect(Buffer.byteLength(content[0].text)).toBeLessThanOrEqual(10_000);
    const reply = JSON.parse(content[0].text);
    expect(isError).toBe('error' in reply);
    return reply;
  }
  const follow = ({ next }, options?) => call(next.tool, next.arguments, options);
  const finish = async (reply) => (reply.next?.tool === 'wait_task' ? finish(await follow(reply)) : reply);
  return { client, pid: transport.pid, call, follow, finish, run: async (...args) => finish(await call(...args)) };
}
