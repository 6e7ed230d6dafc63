import { once } from 'node:events';
import { connect as connectSocket } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { createErrand } from '../../dist/index.js';
import { serveDelegation } from '../../src/compose/task-socket.ts';
import { parseDocuments } from '../../src/config/documents/parse.ts';
import { checkOutput, requireValidSchema } from '../../src/config/output-schema.ts';
import { readDelegateCall } from '../../src/config/requests.ts';
import { DelegationArguments } from '../../src/tools/delegation/arguments.ts';
import { serve } from '../http/serve.ts';
import { connect } from '../support/mcp.ts';
import { test } from '../support/test.ts';

const LIMIT = 'nested more than 100 deep';
const REFUSAL = expect.stringContaining(LIMIT);
const FLOOD = '['.repeat(20_000_000);
/** Parsing the flood needs many times this much memory. */
const SMALL_HEAP = { NODE_OPTIONS: '--max-old-space-size=128' };

const lists = (depth) => '['.repeat(depth) + ']'.repeat(depth);

test.for([
  ['a.json', lists],
  ['a.yaml', lists],
  ['a.yaml', (depth) => `${'- '.repeat(depth)}a`],
  ['a.yaml', (depth) => Array.from({ length: depth }, (_, level) => `${' '.repeat(level)}a:`).join('\n')],
])('a file may be nested 100 deep, and no deeper: %#', async ([name, nest]) => {
  expect(await parseDocuments(nest(100), name, 'invalid_input')).toHaveLength(1);
  await expect(parseDocuments(nest(101), name, 'invalid_input')).rejects.toThrow(LIMIT);
});

test('a tasks file of 20 MB of brackets is refused within a small heap', async ({ world }) => {
  const { json } = await world.errand(['delegate', '--tasks', world.write('a.yaml', FLOOD), '--json'], {
    env: SMALL_HEAP,
  });
  expect(json.error).toEqual({ code: 'invalid_input', message: expect.stringMatching(`a.yaml, line 1: .*${LIMIT}`) });
});

test('an answer that is nested too deeply is refused, and no part of it is taken for the answer', async () => {
  for (const answer of [FLOOD, lists(101), `Here: ${lists(120)}`]) {
    expect(await checkOutput({ type: 'array' }, answer)).toEqual({ problem: REFUSAL });
  }
  expect(await checkOutput({ type: 'array' }, lists(100))).toHaveProperty('value');
  expect(await checkOutput({ type: 'string' }, JSON.stringify(`"${lists(200)}`))).toHaveProperty('value');
});

test('a schema as deep as the limit can be compiled, and a deeper one is refused', async ({ world }) => {
  const schemaOf = (depth) => JSON.parse(`${'{"items":'.repeat(depth - 1)}{}${'}'.repeat(depth - 1)}`);
  await expect(requireValidSchema(schemaOf(100))).resolves.toBeUndefined();
  const errand = createErrand({ cwd: world.cwd, env: world.env });
  onTestFinished(() => errand.close());
  await expect(errand.delegate({ goal: 'Work', output_schema: schemaOf(100_000) })).rejects.toThrow(LIMIT);
});

test("a model's arguments are refused, as text or as values", () => {
  expect(() => readDelegateCall({ tasks: FLOOD })).toThrow(LIMIT);
  expect(() => readDelegateCall({ goal: JSON.parse(lists(5000)) })).toThrow(LIMIT);
  expect(() => new DelegationArguments({ ids: FLOOD }).ids('ids')).toThrow(LIMIT);
  expect(() => new DelegationArguments({ id: JSON.parse(lists(5000)) })).toThrow(LIMIT);
});

test('an HTTP body is refused, for the API and for MCP', async ({ world }) => {
  const { url, token } = await serve(world, { env: SMALL_HEAP });
  for (const path of ['/api/tasks', '/mcp']) {
    const request = { method: 'POST', headers: { Authorization: `Bearer ${token}` }, body: FLOOD.slice(5_000_000) };
    const response = await fetch(url + path, request);
    expect([response.status, await response.json()]).toEqual([
      413,
      { error: { code: 'limit_exceeded', message: REFUSAL } },
    ]);
  }
});

test('an MCP call is refused under its id, and the server goes on', async ({ world }) => {
  const { client, call } = await connect(world, { env: SMALL_HEAP });
  await expect(call('delegate_task', { goal: JSON.parse(lists(500)) })).rejects.toThrow(LIMIT);
  expect((await client.listTools()).tools).not.toEqual([]);
});

test("a call on a task's socket is refused", async ({ world }) => {
  const path = join(world.root, 'socket');
  onTestFinished((await serveDelegation(path, () => ({}))).close);
  const socket = connectSocket({ path });
  socket.write(`${FLOOD}\n`);
  const [reply] = await once(socket, 'data');
  expect(JSON.parse(reply)).toEqual({ error: { code: 'limit_exceeded', message: REFUSAL } });
});
