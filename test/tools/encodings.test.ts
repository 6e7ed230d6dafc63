import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { ENCODED_FILES } from './encoded-files.ts';
import { test } from './support.ts';

const NAMES = Object.keys(ENCODED_FILES);
const EDITABLE = NAMES.filter((name) => String(ENCODED_FILES[name].byTools).includes('goal'));
const BINARY = NAMES.filter((name) => ENCODED_FILES[name].byTools instanceof RegExp);

test.for(NAMES)('read_file: %s', async (name, { world, open }) => {
  const { content, byTools } = ENCODED_FILES[name];
  const text = await (await open()).text('read_file', { path: world.write('a', content) });
  if (byTools instanceof RegExp) expect(text).toMatch(byTools);
  else expect(text.replace(/^\d+\|/gm, '')).toBe(byTools.replace(/\n$/, ''));
});

test.for(EDITABLE)('edit_file changes only the bytes of the edit: %s', async (name, { world, open }) => {
  const { content } = ENCODED_FILES[name];
  const path = world.write('a', content);
  await (await open()).call('edit_file', { path, old_string: 'goal', new_string: 'Goal' });
  const expected = Buffer.from(content);
  expected.write('G', content.indexOf('g'));
  expect(readFileSync(path)).toEqual(expected);
});

test.for(BINARY)('edit_file leaves a binary file alone: %s', async (name, { world, open }) => {
  const { content } = ENCODED_FILES[name];
  const path = world.write('a', content);
  const text = await (await open()).text('edit_file', { path, old_string: 'g', new_string: 'G' });
  expect(text).toContain('binary file');
  expect(readFileSync(path)).toEqual(content);
});

test.for([1, 2, 3])(
  'read_file keeps a character whole with %i of its bytes in the first chunk',
  async (count, { world, open }) => {
    const path = world.write('a', `${'x'.repeat(256 * 1024 - count - 1)}\n😀é`);
    expect(await (await open()).text('read_file', { path, offset: 2 })).toBe('2|😀é');
  },
);
