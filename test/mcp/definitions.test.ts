import { expect, test } from 'vitest';
import { INSTRUCTIONS, toolsFor } from '../../src/mcp/definitions.ts';
import { delegationTools } from '../../src/tools/delegation/index.ts';

const EVERYTHING = { delegate: true, ask: true };

test('all tool definitions together stay under 6,000 characters', () => {
  expect(JSON.stringify(toolsFor(EVERYTHING)).length).toBeLessThan(6000);
});

test('schemas use only the keywords that every host and provider keeps', () => {
  const check = ({ type, properties = {}, items, required = [], description, enum: values, ...others }) => {
    expect(others).toEqual({});
    expect(type).toMatch(/^(object|array|string|integer|number|boolean)$/);
    expect(items !== undefined).toBe(type === 'array');
    expect(Object.keys(properties)).toEqual(expect.arrayContaining(required));
    for (const inner of [...Object.values(properties), ...(items ? [items] : [])]) check(inner);
  };
  for (const { inputSchema } of [...toolsFor(EVERYTHING), ...delegationTools({}, EVERYTHING)]) {
    expect(inputSchema).toStrictEqual(JSON.parse(JSON.stringify(inputSchema)));
    check(inputSchema);
  }
});

test('only the tools that change nothing are marked read-only', () => {
  const readOnly = toolsFor(EVERYTHING).filter(({ annotations }) => annotations?.readOnlyHint);
  expect(readOnly.map(({ name }) => name)).toEqual(['list_agents', 'wait_task', 'read_task']);
});

test('a caller is offered only what it may use', () => {
  const names = (rights) => toolsFor(rights).map(({ name }) => name);
  expect(names({ delegate: true, ask: false })).toEqual([
    'delegate_task',
    'list_agents',
    'wait_task',
    'read_task',
    'control_task',
  ]);
  expect(names({ delegate: false, ask: true })).not.toContain('delegate_task');
  expect(names({ delegate: false, ask: false })).toEqual([]);
});

test('the part of the instructions that Codex shows names the tools and `next`', () => {
  expect(INSTRUCTIONS.slice(0, 240)).toMatch(/delegate_task.*ask_agent.*`next`/);
});
