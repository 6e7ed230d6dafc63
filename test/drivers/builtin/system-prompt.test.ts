import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { systemPrompt } from '../../../src/drivers/builtin/system-prompt.ts';
import { test } from '../../support/test.ts';

async function promptIn({ cwd }) {
  const warnings = [];
  const text = await systemPrompt({ folder: cwd, instructions: 'Be brief.', emit: ({ text }) => warnings.push(text) });
  return { text, warnings };
}

test('has the instructions, the folder, and AGENTS.md before CLAUDE.md, in any encoding', async ({ world }) => {
  world.write('CLAUDE.md', Buffer.from('\ufeffRègle un\r\nRègle deux', 'utf16le'));
  const { text, warnings } = await promptIn(world);
  for (const part of ['Règle un\nRègle deux', 'Be brief.', world.cwd]) expect(text).toContain(part);
  expect(warnings).toEqual([]);

  world.write('AGENTS.md', 'Use tabs');
  expect((await promptIn(world)).text).toMatch(/^(?!.*Règle).*Use tabs/s);
});

test('bounds a long guide, and says so', async ({ world }) => {
  world.write('AGENTS.md', `First ${'rule '.repeat(50_000)}Last`);
  const { text, warnings } = await promptIn(world);
  expect(text).toMatch(/First.*Last/s);
  expect(text.length).toBeLessThan(40_000);
  expect(warnings).toEqual([expect.stringContaining('AGENTS.md is over')]);
});

test('leaves out a guide that is no text, or links to some other file outside', async ({ world }) => {
  symlinkSync(world.write(join(world.home, 'private'), 'not for the model'), join(world.cwd, 'AGENTS.md'));
  world.write('CLAUDE.md', Buffer.alloc(101));
  const { text, warnings } = await promptIn(world);
  expect(text).not.toContain('not for the model');
  expect(warnings).toEqual([expect.stringContaining('outside the folder'), expect.stringContaining('not a text file')]);
});
