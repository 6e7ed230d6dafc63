import { expect, test, vi } from 'vitest';
import { DelegationArguments } from '../../../src/tools/delegation/arguments.ts';
import { control } from '../../../src/tools/delegation/calls.ts';

test.each([
  [{ ids: ['a1', 'b2'] }],
  [{ ids: '["a1", "b2"]' }],
  [{ ids: 'a1, b2' }],
  [{ ids: [], id: '', task_ids: ['a1', 'b2'] }],
  ['{"ids":["a1","b2"]}'],
])('ids are found in %j', (raw) => {
  expect(new DelegationArguments(raw).ids('ids')).toEqual(['a1', 'b2']);
});

test('an id that looks like a number is kept as it was written', () => {
  expect(new DelegationArguments({ id: '12e45678' }).id('id')).toBe('12e45678');
  expect(new DelegationArguments({ id: 12345678 }).id('id')).toBe('12345678');
});

test('flags, choices and offsets may come as text, and blanks mean omitted', () => {
  const input = new DelegationArguments({
    background: 'True',
    until: ' ANY ',
    offset: '40',
    message: ' ',
    action: null,
  });
  expect([input.flag('background'), input.choice('until', ['all', 'any']), input.offset()]).toEqual([true, 'any', 40]);
  expect([input.text('message'), input.choice('action', ['stop'])]).toEqual([undefined, undefined]);
});

test.each([
  [{}, (input) => input.ids('ids'), '`ids` must be the task_id or batch_id from an earlier reply, but it is missing.'],
  [{ ids: [{}] }, (input) => input.ids('ids'), 'but got [{}].'],
  [{ id: ['a', 'b'] }, (input) => input.id('id'), '`id` must be one id'],
  [{ offset: -1 }, (input) => input.offset(), '`offset` must be a whole number, 0 or more, but got -1.'],
  [{ until: 'some' }, (input) => input.choice('until', ['all', 'any']), 'one of all, any, but got "some".'],
  [{ message: {} }, (input) => input.text('message'), '`message` must be text'],
])('%j is refused with what was expected', (raw, read, message) => {
  expect(() => read(new DelegationArguments(raw))).toThrow(message);
});

test.each([
  ['yes', true],
  [1, true],
  ['off', false],
  [null, false],
])('the flag %j is %s', (background, value) => {
  expect(new DelegationArguments({ background }).flag('background')).toBe(value);
});

test('a resume passes on the settings that an agent may choose', async () => {
  const resume = vi.fn().mockRejectedValue(new Error('Far enough'));
  const input = new DelegationArguments({
    id: 'a1',
    message: 'v2',
    model: 'big',
    max_tokens: '900',
    base_url: 'http://a.test',
  });
  await expect(control('resume', 'id', input, { delegation: { resume } })).rejects.toThrow('Far enough');
  expect(resume.mock.calls[0][0]).toEqual({ id: 'a1', message: 'v2', model: 'big', max_tokens: 900 });
});
