import { existsSync } from 'node:fs';
import { expect } from 'vitest';
import { scratchOf } from '../../src/processes/scratch.ts';
import { test } from './support.ts';

const WORKER = ['read_file', 'search_files', 'web_fetch', 'write_file', 'edit_file', 'terminal'];
const lead = { lineage: { depth: 0, asked: [] } };

test('a subagent gets the working tools, and a lead the delegation tools too', async ({ open }) => {
  expect((await open()).names).toEqual(WORKER);
  expect((await open({ spec: lead })).names).toEqual([
    ...WORKER,
    'delegate_task',
    'control_task',
    'ask_agent',
    'list_agents',
  ]);
  expect((await open({ spec: lead, settings: { max_hops: 0 } })).names).not.toContain('ask_agent');
});

test('no tool shows a model more than two optional arguments', async ({ open }) => {
  const optionalIn = ({ properties = {}, required = [], items }) => [
    ...Object.keys(properties).filter((name) => !required.includes(name)),
    ...[...Object.values(properties), ...(items ? [items] : [])].flatMap(optionalIn),
  ];
  const { tools } = await open({ spec: lead });
  expect(tools.filter(({ inputSchema }) => optionalIn(inputSchema).length > 2).map(({ name }) => name)).toEqual([]);
});

test('opening a toolbox and reading a file starts no process and makes no folder', async ({ world, open }) => {
  const box = await open();
  expect(await box.text('read_file', { path: world.write('a', 'text') })).toBe('1|text');
  expect([box.spawned, existsSync(scratchOf(box.taskId))]).toEqual([[], false]);
});

test('sloppy arguments are understood, and wrong ones get the right shape', async ({ world, open }) => {
  world.write('a', '1\n2\n');
  const box = await open();
  expect(await box.text('read_file', { path: null, filePath: 'a', offset: '2', limit: '', why: 'x' })).toBe('2|2');
  expect(await box.call('terminal', 'ls')).toEqual({
    text: '"command" is missing. Call terminal with {"command": <string>}',
    failed: true,
  });
  expect(await box.text('read_file', { path: 'a', offset: 'top' })).toMatch(/^"offset" must be a number/);
  expect(await box.text('write_file', { path: 'a', content: null })).toMatch(/^"content" is missing/);
  expect(world.read('a')).toBe('1\n2\n');
});

test("a subagent's long report reaches the lead whole", async ({ open }) => {
  const summary = 'A finding. '.repeat(5000);
  const result = { task_index: 0, task_id: 'task', status: 'completed', exit_reason: 'completed', summary };
  const delegation = {
    delegate: async () => ({ batch_id: 'batch', task_ids: ['task'], joined: false }),
    wait: async () => ({ batch_id: 'batch', total_duration_seconds: 1, results: [result] }),
  };
  const box = await open({ spec: lead, context: { delegation } });
  expect(await box.text('delegate_task', { goal: 'Review the parser' })).toContain(summary);
});
