import { expect } from 'vitest';
import { readTextFile } from '../../src/config/text-file.ts';
import { test } from '../support/test.ts';
import { ENCODED_FILES } from '../tools/encoded-files.ts';

test.for(Object.keys(ENCODED_FILES))('a document: %s', async (name, { world }) => {
  const { content, asDocument } = ENCODED_FILES[name];
  const reading = readTextFile(world.write('a', content), world.cwd);
  if (asDocument instanceof RegExp) await expect(reading).rejects.toThrow(asDocument);
  else expect(await reading).toBe(asDocument);
});

test('an empty file is empty text', async ({ world }) => {
  expect(await readTextFile(world.write('a', ''), world.cwd)).toBe('');
});
