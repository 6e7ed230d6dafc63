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

test('in a subfolder, has the guides from the top of the repository down, and none from above it', async ({
  world,
}) => {
  world.write('AGENTS.md', 'Not ours');
  const top = world.repository({ 'AGENTS.md': 'Use tabs', 'api/CLAUDE.md': 'Use spaces', 'api/v1/a': '' }, 'shop');
  const { text } = await promptIn({ cwd: join(top, 'api/v1') });
  expect(text).toContain('Follow ../../AGENTS.md:\n\nUse tabs\n\nFollow ../CLAUDE.md:\n\nUse spaces');
  expect(text).not.toContain('Not ours');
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
