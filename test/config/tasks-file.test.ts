import { truncateSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { readTasksFile } from '../../src/config/tasks-file.ts';
import { test } from '../support/test.ts';

const BATCH = {
  tasks: [
    { goal: 'Résumé the “café” – 5 €', name: 'first', max_iterations: 7 },
    { goal: 'Two\nlines', after: ['first'], worktree: true },
  ],
};
const CLEAN = {
  'tasks.json': JSON.stringify(BATCH, null, 2),
  'tasks.jsonl': BATCH.tasks.map((task) => JSON.stringify(task)).join('\n'),
  'tasks.yaml': `tasks:
  - goal: Résumé the “café” – 5 €
    name: first
    max_iterations: 7
  - goal: |-
      Two
      lines
    after: first
    worktree: true
`,
};
const WINDOWS_1252 = { '“': '\x93', '”': '\x94', '–': '\x96', '€': '\x80' };
const SAVED = {
  clean: (text) => text,
  'a BOM': (text) => `\ufeff${text}`,
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  CR: (text) => text.replaceAll('\n', '\r'),
  'UTF-16LE': (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
  'UTF-16BE': (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  'UTF-16LE with no BOM': (text) => Buffer.from(text, 'utf16le'),
  'UTF-16BE with no BOM': (text) => Buffer.from(text, 'utf16le').swap16(),
  'Windows-1252': (text) =>
    Buffer.from(
      text.replace(/[“”–€]/g, (sign) => WINDOWS_1252[sign]),
      'latin1',
    ),
  'blank lines and a comment': (text) => `\n\n# my tasks\n\n${text}\n\n  \n`,
  'a code fence': (text) => `\`\`\`text\n${text}\n\`\`\`\n`,
  'keys in other spellings': (text) => text.replaceAll('goal', 'GOAL').replace('max_iterations', 'maxIterations'),
  'keys with dashes': (text) => text.replace('max_iterations', 'Max-Iterations'),
};

const read = (world, name, content) => {
  world.write(name, content);
  return readTasksFile(name, world.cwd);
};

describe.each(Object.entries(CLEAN))('%s', (name, text) => {
  test('reads the same however it was saved, and with any name', async ({ world }) => {
    for (const [form, save] of Object.entries(SAVED)) {
      expect(await read(world, name, save(text)), form).toEqual(BATCH);
      expect(await read(world, 'tasks.txt', save(text)), form).toEqual(BATCH);
    }
  });
});

test('JSON may have comments and trailing commas, which mean nothing inside text', async ({ world }) => {
  const text = '// mine\n[ /* one */ {"goal": "See https://a.example/* # ,]", }, "日本語で書く", ]';
  expect((await read(world, 'a.json', text)).tasks).toEqual([
    { goal: 'See https://a.example/* # ,]' },
    { goal: '日本語で書く' },
  ]);
});

test('YAML does not retype what it is given, except in a schema', async ({ world }) => {
  const text = '- {goal: 007, name: 1.10, verify: true, worktree: no, output_schema: {minimum: 1.0, readOnly: true}}';
  expect((await read(world, 'a.yaml', text)).tasks).toEqual([
    { goal: '007', name: '1.10', verify: 'true', worktree: false, output_schema: { minimum: 1, readOnly: true } },
  ]);
});

test('YAML copied from a web page keeps its structure, and the no-break spaces in its text', async ({ world }) => {
  const text = 'tasks:\n- goal: 5 km\n  access: read\n- goal: b'.replaceAll(' ', '\u00a0');
  expect(await read(world, 'a.yaml', text)).toEqual({ tasks: [{ goal: '5\u00a0km', access: 'read' }, { goal: 'b' }] });
});

test('YAML may use anchors, merges and several documents', async ({ world }) => {
  const merged = await read(world, 'a.yaml', '- &base {goal: a, access: read}\n- {<<: *base, goal: b}');
  expect(merged.tasks[1]).toEqual({ goal: 'b', access: 'read' });
  expect((await read(world, 'a.yaml', '---\ngoal: a\n---\ngoal: b\n---\n')).tasks).toEqual([
    { goal: 'a' },
    { goal: 'b' },
  ]);
});

test.for([
  ['a.json', '[\n{"goal": "a",\n "goal": "b"}]', 'a.json, line 3: the key "goal" appears twice'],
  ['a.json', '[\n{"goal": "a",\n "Goal": "b"}]', 'a.json, line 3: "Goal" sets goal a second time'],
  ['a.json', '[{"goal": "a"}\n{"goal": "b"}]', 'a.json, line 2: expected "," or "]"'],
  ['a.json', '[{"goal": "a"},\n{"goal": "b"\n\n', 'a.json, line 2: expected "," or "}", but the JSON ends here'],
  ['a.json', '[{"goal": “a”}]', 'line 1: expected a value, with text in straight double quotes'],
  ['a.json', '[{"goal": "C:\\Users"}]', 'Write a backslash as \\\\'],
  ['a.json', '\n```json\n[{"gaol": "a"}]\n```', 'a.json, line 3: unknown key "gaol"'],
  ['a.json', '', 'a.json holds no tasks'],
  ['a.json', '[]', 'no goal and there are no tasks'],
  ['a.json', '['.repeat(100_000), 'nested more than 100 deep'],
  ['a.jsonl', '{"goal": "a"}\n\n{"gaol": "b"}', 'a.jsonl, line 3: unknown key "gaol". Did you mean "goal"?'],
  ['a.jsonl', '{"goal": "a"}\n{"context": "b"}', 'a.jsonl, line 2: tasks[1] has no goal'],
  ['a.yaml', '- goal: a\n  goal: b', 'a.yaml, line 2: the key "goal" appears twice'],
  ['a.yaml', '- goal: a\n  access: admin', 'line 2: tasks[0].access must be one of read, write, full, not "admin"'],
  ['a.yaml', '- goal: a\n  max_tokens: 10.000', 'line 2: tasks[0].max_tokens must be a whole number'],
  ['a.yaml', '- goal: a\n  max_cost_usd: 1,50', 'line 2: tasks[0].max_cost_usd must be US dollars'],
  ['a.yaml', '- goal: a\n  concurrency: 2', 'line 2: "concurrency" is for the whole batch'],
  ['a.yaml', '- goal: a\n- goal: Fix this: now', /line 2: .*in quotes/],
  ['a.yaml', '- goal: a\n  verify: ! grep -q TODO a.ts', 'line 2: Put text that starts with "!" in quotes'],
  ['a.yaml', '- goal: a\n  context: *important*', /line 2: .*in quotes/],
  [
    'a.yaml',
    '- goal: a # note\n#note\n- goal: Fix issue #123 in the parser',
    'line 3: YAML drops the text from "#" on',
  ],
  ['a.yaml', '- &a {goal: a, output_schema: *a}', 'line 1: *a names no anchor'],
  ['a.yaml', '- {goal: a, name: build}\n- goal: b\n  after: biuld', /line 3: .*Did you mean "build"\?/],
  ['a.yaml', '- {goal: a, name: x}\n- {goal: b, name: X}', 'line 2: two tasks are named "X"'],
  ['a.yaml', Buffer.concat([Buffer.from('- é\n- caf'), Buffer.of(0xe9)]), 'line 2: this mixes UTF-8 with another'],
  ['a.yaml', Buffer.of(0x50, 0x4b, 3, 4, 0, 0, 0, 0), 'a.yaml is not a text file'],
])('%s, case %#: says where and why', async ([name, content, message], { world }) => {
  const error = await read(world, name, content).catch((refusal) => refusal);
  expect(error.code).toBe('invalid_input');
  expect(error.message).toMatch(message);
});

test('a missing file and a folder are named', async ({ world }) => {
  await expect(readTasksFile('none.json', world.cwd)).rejects.toThrow('Cannot read none.json: there is no such file.');
  await expect(readTasksFile('.', world.cwd)).rejects.toThrow('it is a folder');
});

test('each limit is named', async ({ world }) => {
  const over = (limit) => ({ code: 'limit_exceeded', message: expect.stringContaining(limit) });
  truncateSync(world.write('huge.json', ''), 65 * 1024 * 1024);
  await expect(readTasksFile('huge.json', world.cwd)).rejects.toMatchObject(over('64 MB'));
  await expect(readTasksFile('/dev/zero', world.cwd)).rejects.toMatchObject(over('64 MB'));
  // The broken last lines show that none of these was read to its end.
  await expect(read(world, 'a.jsonl', `${'{"goal":"a"}\n'.repeat(10_001)}{`)).rejects.toMatchObject(over('10,000'));
  await expect(read(world, 'a.json', `{"tasks": [${'"a",'.repeat(10_001)}`)).rejects.toMatchObject(over('10,000'));
  await expect(read(world, 'a.yaml', `tasks:\n${'  - a\n'.repeat(10_001)}[`)).rejects.toMatchObject(over('10,000'));
  const long = JSON.stringify({ context: 'é'.repeat(600_000), tasks: ['x'.repeat(1_000_000)] });
  await expect(read(world, 'a.json', long)).rejects.toMatchObject(over('2 MB'));
});

test('a full batch is read, and bullets inside a goal are not counted as tasks', async ({ world }) => {
  expect((await read(world, 'a.yaml', '- a\n'.repeat(10_000))).tasks).toHaveLength(10_000);
  expect((await read(world, 'a.yaml', `- |\n${'  - a\n'.repeat(10_001)}`)).tasks).toHaveLength(1);
});
