import { jsonSchema, tool } from 'ai';
import { expect } from 'vitest';
import { z } from 'zod';
import { functionTools } from '../../src/tools/functions.ts';
import { test } from './support.ts';

const NUMBER = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };
const openWith = async (open, tools, { builtinTools = false, ...spec } = {}) =>
  open({ functionTools: await functionTools(tools), spec: { functions: { tools: true, builtinTools }, ...spec } });

test.for([
  ['zod', z.object({ n: z.number() })],
  ['jsonSchema()', jsonSchema(NUMBER)],
  ['a plain JSON schema', NUMBER],
])('input is checked against %s', async ([, inputSchema], { open }) => {
  const box = await openWith(open, { double: tool({ inputSchema, execute: ({ n }) => ({ twice: 2 * n }) }) });
  expect(box.tools[0].inputSchema).toMatchObject(NUMBER);
  expect(await box.call('double', { n: 2 })).toEqual({ text: '{"twice":4}' });
  expect(await box.call('double', { n: 'x' })).toEqual({ text: expect.stringContaining('must match {'), failed: true });
});

test('results of every kind reach the model', async ({ open }) => {
  const box = await openWith(open, {
    silent: { execute() {} },
    throws: { execute: () => Promise.reject(new Error('no database')) },
    shaped: { execute: () => 1, toModelOutput: ({ output }) => ({ type: 'text', value: `got ${output}` }) },
    steps: {
      async *execute() {
        yield* ['half', 'whole'];
      },
    },
  });
  expect(await box.text('silent')).toBe('Done.');
  expect(await box.call('throws')).toEqual({ text: 'no database', failed: true });
  expect(await box.text('shaped')).toBe('got 1');
  const seen = [];
  expect(await box.call('steps', {}, { output: (text) => seen.push(text) })).toEqual({ text: 'whole' });
  expect(seen).toEqual(['half\n', 'whole\n']);
});

test('an abort reaches the function, and ends the call even if it is ignored', async ({ open }) => {
  let given;
  const box = await openWith(open, { stuck: { execute: (_, options) => new Promise(() => (given = options)) } });
  const stop = new AbortController();
  const result = box.call('stuck', {}, { signal: stop.signal });
  await expect.poll(() => given).toBeDefined();
  stop.abort();
  await expect(result).rejects.toThrow('aborted');
  expect(given.abortSignal.aborted).toBe(true);
});

test('they are the whole tool set unless builtinTools is set; delegation follows depth', async ({ open }) => {
  const tools = { read_file: { execute: () => 'mine' } };
  expect((await openWith(open, tools)).names).toEqual(['read_file']);
  expect((await openWith(open, tools, { lineage: { depth: 0, asked: [] } })).names).toContain('delegate_task');
  const both = await openWith(open, tools, { builtinTools: true });
  expect(both.names).toContain('terminal');
  expect(await both.text('read_file')).toBe('mine');
});

test('a tool that a subagent could not run is refused', async () => {
  const execute = () => {};
  for (const tools of [
    { a: {} },
    { 'a b': { execute } },
    { a: { execute, needsApproval: true } },
    { a: { execute, inputSchema: 1 } },
  ]) {
    await expect(functionTools(tools)).rejects.toMatchObject({ code: 'invalid_input' });
  }
});
