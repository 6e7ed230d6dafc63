import { expect, test } from 'vitest';
import { readAskCall, readDelegateCall } from '../../src/config/requests.ts';

test.each([
  ['a JSON string', { tasks: '[{"goal": "a"},]' }],
  ['a fenced JSON string', { tasks: '```json\n[{"goal": "a"}]\n```' }],
  ['one object', { tasks: { goal: 'a' } }],
  ['one object as a string', { tasks: '{"goal": "a"}' }],
  ['a list of strings', { tasks: ['a', '', null] }],
  ['a list of JSON strings', { tasks: ['{"goal": "a"}'] }],
  ['a bare list', [{ goal: 'a' }]],
  ['arguments that are still text', '{"tasks": [{"goal": "a"}]}'],
  ['empty fields', { goal: '', context: null, tasks: [{ goal: 'a', after: [], cwd: ' ', output_schema: {} }] }],
  ['limits of 0', { max_tokens: 0, concurrency: 0, tasks: [{ goal: 'a', max_iterations: 0, ceiling: 0 }] }],
  ['unknown keys', { priority: 1, tasks: [{ goal: 'a', id: 7, concurrency: 2 }] }],
  ["Hermes' fields", { action: 'spawn', tasks: [{ goal: 'a', toolsets: ['web'], role: 'leaf', acp_command: 'sh' }] }],
])('tasks as %s', (_, call) => {
  expect(readDelegateCall(call)).toEqual({ tasks: [{ goal: 'a' }] });
});

test('numbers, booleans, schemas and lists may be text, and aliases count', () => {
  const call = {
    goal: 'a',
    context: ['one', 'two'],
    tasks: [],
    worktree: 'True',
    maxIterations: '12',
    max_concurrent_children: '2',
    max_spawn_depth: 0,
    inactivity: '30',
    access: 'READ',
    output_schema: '{"type": "object"}',
  };
  expect(readDelegateCall(call)).toEqual({
    goal: 'a',
    context: 'one\ntwo',
    worktree: true,
    max_iterations: 12,
    concurrency: 2,
    max_depth: 0,
    inactivity: 30,
    access: 'read',
    output_schema: { type: 'object' },
  });
});

test('a model cannot name a server, a key, the sandbox or a variable, in any spelling', () => {
  const rights = { baseUrl: 'http://127.0.0.1:1', 'API-KEY-ENV': 'KEY', sandbox: 'off', env_allow: ['KEY'] };
  expect(readDelegateCall({ ...rights, tasks: [{ goal: 'a', ...rights }] })).toEqual({ tasks: [{ goal: 'a' }] });
  expect(readAskCall({ address: 'A', message: 'm', new: 'true', ...rights })).toEqual({
    address: 'A',
    message: 'm',
    new: true,
  });
});

test.each([{ tasks: '[{"goal": "a"' }, '{goal', {}, undefined, { tasks: [{ context: 'c' }] }])(
  '%j gets an error that shows the right shape',
  (call) => {
    expect(() => readDelegateCall(call)).toThrow('{"tasks": [{"goal": "…"');
  },
);

test('an ask with a part missing shows its shape', () => {
  expect(() => readAskCall({ address: 'A' })).toThrow(/no message.*"address": "Project\/Agent"/);
  expect(() => readAskCall({ message: 'm' })).toThrow('no address');
});
