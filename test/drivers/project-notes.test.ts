import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { firstInEachFolder, projectNotes } from '../../src/drivers/shared/project-notes.ts';
import { test } from '../support/test.ts';

async function notesIn(
  world,
  { folder = world.cwd, trusted = false, own = undefined, worktree = undefined, more = [] } = {},
) {
  const warnings = [];
  const spec = { settings: { env_allow: [] }, trustedFolder: trusted ? world.cwd : undefined };
  const task = { folder, worktree, spec, agent: { name: 'a' }, home: world.errandHome, env: world.env };
  const text = await projectNotes({ ...task, emit: (event) => warnings.push(event.text) }, own, more);
  return { text, warnings, names: [...text.matchAll(/^Follow (.*):$/gm)].map(([, name]) => name) };
}

test('reads notes of every name from the top of the repository down, and an override replaces AGENTS.md', async ({
  world,
}) => {
  const names = ['AGENTS.md', 'CLAUDE.md', '.claude/CLAUDE.md', 'GEMINI.md', '.claude/rules/a/b.md', 'CLAUDE.local.md'];
  const files = [...names, 'api/AGENTS.md', 'api/AGENTS.override.md', 'web/AGENTS.md'];
  world.repository(Object.fromEntries(files.map((name) => [name, `Rule of ${name}`])));
  world.write(join(world.root, 'AGENTS.md'), 'Not ours');
  expect(await notesIn(world, { folder: join(world.cwd, 'api') })).toMatchObject({
    names: [...names.map((name) => `../${name}`), 'AGENTS.override.md'],
    warnings: [],
  });
});

test('gives a text once, whether it is copied, linked or imported', async ({ world }) => {
  world.write('AGENTS.md', 'Règle un\nRègle deux\n');
  world.write('CLAUDE.md', '@AGENTS.md\n');
  world.write('CLAUDE.local.md', Buffer.from('\ufeffRègle un\r\nRègle deux'.normalize('NFD'), 'utf16le'));
  symlinkSync('AGENTS.md', join(world.cwd, 'GEMINI.md'));
  expect((await notesIn(world)).text).toBe('Follow AGENTS.md:\n\nRègle un\nRègle deux');
});

test('leaves out what the program loads by itself', async ({ world }) => {
  world.write('AGENTS.md', 'Use tabs');
  world.write('CLAUDE.md', 'Be kind. @AGENTS.md @docs/style.md');
  world.write('docs/style.md', 'Be short');
  const loading = async (name, followsImports) =>
    (await notesIn(world, { own: { loads: firstInEachFolder(['NONE.md', name]), followsImports } })).names;
  expect(await loading('CLAUDE.md', true)).toEqual([]);
  expect(await loading('CLAUDE.md', false)).toEqual(['AGENTS.md', 'docs/style.md']);
  expect(await loading('AGENTS.md', false)).toEqual(['CLAUDE.md', 'docs/style.md']);
});

test('reads further names that only one program knows', async ({ world }) => {
  world.write('.cursorrules', 'Use tabs');
  expect((await notesIn(world)).names).toEqual([]);
  expect((await notesIn(world, { more: ['.cursorrules'] })).names).toEqual(['.cursorrules']);
});

test('follows imports in prose, in a circle too, but none in code', async ({ world }) => {
  world.write('CLAUDE.md', 'See @a.md, (@my\\ b.md) and @types/node. Not `@c.md` or x@c.md.\n```\n@c.md\n```');
  world.write('a.md', 'A @CLAUDE.md');
  world.write('my b.md', 'B');
  world.write('c.md', 'C');
  const { text, names, warnings } = await notesIn(world);
  expect([names, warnings]).toEqual([['CLAUDE.md', 'a.md', 'my b.md'], []]);
  expect(text).toContain('See a.md, (my\\ b.md) and @types/node.');
});

test.for([
  { path: '../home/diary.md', trusted: true },
  { path: 'settings.json', trusted: true },
  { path: '../home/.ssh/key', trusted: false },
  { path: '../home/.errand/notes.md', trusted: false },
  { path: '.env.local', trusted: false },
  { path: 'secrets.txt', trusted: false },
  { path: '.git/config', trusted: false },
])(
  '$path is kept from an untrusted folder; a trusted one may use it: $trusted',
  async ({ path, trusted }, { world }) => {
    symlinkSync(world.write(path, 'Private words'), join(world.cwd, 'AGENTS.md'));
    world.write('CLAUDE.md', `Read @${path}`);
    const untrusted = await notesIn(world);
    expect(untrusted.text).toBe(`Follow CLAUDE.md:\n\nRead ${path}`);
    expect(untrusted.warnings).toEqual([expect.stringContaining('AGENTS.md was left out')]);
    expect(untrusted.warnings[0].includes('errand project add')).toBe(trusted);
    expect((await notesIn(world, { trusted: true })).text.includes('Private words')).toBe(trusted);
  },
);

test("hides the environment's secrets", async ({ world }) => {
  world.env.MY_TOKEN = 'not-a-real-token';
  world.write('AGENTS.md', 'Log in with not-a-real-token');
  expect((await notesIn(world)).text).toContain('Log in with [redacted]');
});

test('a worktree has the personal notes that only the checkout holds', async ({ world }) => {
  world.repository({ 'AGENTS.md': 'Use tabs' });
  world.write('CLAUDE.local.md', 'Use port 81');
  const path = join(world.root, 'tree');
  world.git(['worktree', 'add', '-q', path]);
  expect((await notesIn(world, { folder: path, worktree: { origin: world.cwd, path } })).text).toMatch(/tabs.*81/s);
});

test('bounds the size, the depth and the number of files, and says so', async ({ world }) => {
  world.write('AGENTS.md', `First ${'rule '.repeat(50_000)}Last`);
  world.write('CLAUDE.md', '@0.md');
  for (let index = 0; index < 9; index++) world.write(`${index}.md`, `Level ${index} @${index + 1}.md`);
  for (let index = 0; index < 120; index++) world.write(`.claude/rules/${index}.md`, `Rule ${index}`);
  const { text, warnings } = await notesIn(world);
  expect(text).toMatch(/First.*Last.*Level 4/s);
  expect(text.length).toBeLessThan(40_000);
  expect(warnings.join('\n')).toMatch(/^5.md .* 5 imports deep.\n.* over 100 files.\nAGENTS.md is over \d+ characters/);
});
