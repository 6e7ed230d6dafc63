import assert from 'node:assert/strict';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { CLI } from '../../test/support/world.ts';
import { ms, table, target, times } from '../lib/markdown.ts';
import { medians, onStage, run, timed } from '../lib/stage.ts';

const ROUNDS = 15;

export async function mcp() {
  const [node, listed] = await onStage(undefined, (world) =>
    medians(ROUNDS, [() => timed(() => run(world, [process.execPath, '-e', '0'])), () => handshake(world)]),
  );
  const figure = 'From starting `errand mcp` until its tools are listed';
  return {
    title: 'MCP handshake',
    table: table(['', 'Wall time', '÷ `node -e 0`'], [[figure, ms(listed), times(listed / node)]]),
    targets: [target(figure, listed, 400, ms)],
  };
}

async function handshake({ cwd, env }) {
  const client = new Client({ name: 'a-host', version: '1.0.0' });
  const transport = new StdioClientTransport({ command: process.execPath, args: [CLI, 'mcp'], cwd, env });
  return timed(async () => {
    await client.connect(transport);
    assert.ok((await client.listTools()).tools.some(({ name }) => name === 'delegate_task'));
  }).finally(() => client.close());
}
