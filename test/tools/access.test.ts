import { linkSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { restOf, test } from './support.ts';

test('a write task cannot write outside its folder, however the path is spelled', async ({ world, open }) => {
  const outside = join(world.root, 'work-outside');
  world.write(join(outside, 'deep/file'), 'safe');
  symlinkSync(join(outside, 'deep'), join(world.cwd, 'folder-link'));
  symlinkSync(join(outside, 'deep/file'), join(world.cwd, 'file-link'));
  symlinkSync('../work-outside/new/file', join(world.cwd, 'dangling'));
  symlinkSync('dangling', join(world.cwd, 'chain'));
  const box = await open();
  const paths = [
    ...[join(outside, 'x'), '../work-outside/x', '~/x', 'missing/../../x', 'missing/../file-link'],
    ...['folder-link/x', 'folder-link/../x', 'file-link', 'dangling', 'dangling/x', 'chain'],
  ];
  for (const path of paths) expect(await box.text('write_file', { path, content: 'x' }), path).toMatch(/^Denied/);
  expect(await box.text('edit_file', { path: 'file-link', old: 'safe', new: 'x' })).toMatch(/^Denied/);
  expect(box.denied()).toEqual(Array(paths.length + 1).fill(expect.stringMatching(/outside.*access: full/)));

  linkSync(join(outside, 'deep/file'), join(world.cwd, 'hard-link'));
  await box.call('write_file', { path: 'hard-link', content: 'x' });
  expect(readdirSync(outside, { recursive: true })).toEqual(['deep', 'deep/file']);
  expect(await box.text('read_file', { path: 'file-link' })).toBe('1|safe');
});

test('a folder that has become a link gives no access to its target', async ({ world, open }) => {
  const folder = join(world.cwd, 'sub');
  symlinkSync(world.home, folder);
  const box = await open({ spec: { cwd: folder }, context: { folder } });
  expect(await box.text('write_file', { path: '.profile', content: 'x' })).toMatch(/^Denied/);
});

test('only a full task may write what would run outside the sandbox', async ({ world, open }) => {
  world.repository();
  symlinkSync('.git/hooks', join(world.cwd, 'hooks'));
  const [writer, full] = [await open(), await open({ settings: { access: 'full' } })];
  const paths = ['errand.yaml', 'sub/Errand.YAML', '.git/config', '.git/commondir', 'hooks/pre-commit', 'sub/.git'];
  for (const path of paths) {
    expect(await writer.text('write_file', { path, content: '' }), path).toContain('access: full');
    expect((await full.call('write_file', { path, content: '' })).failed, path).toBeUndefined();
  }
  for (const path of ['.gitignore', '.github/ci.yaml']) {
    expect(await writer.text('write_file', { path, content: '' })).toMatch(/^Created/);
  }
});

test("errand's home is hidden, even from a task whose folder holds it", async ({ world, open }) => {
  const config = world.write(join(world.errandHome, 'config.yaml'), 'needle');
  world.write(join(world.home, 'notes'), 'needle');
  symlinkSync(config, join(world.home, 'link'));
  const box = await open({ context: { folder: world.home } });
  for (const path of [config, 'link', '~/.errand', '.errand/absent']) {
    expect(await box.text('read_file', { path }), path).toMatch(/^Denied.*errand's own folder/);
  }
  expect(await box.text('write_file', { path: config, content: '' })).toMatch(/^Denied/);
  expect(await box.text('search_files', { pattern: 'needle' })).toBe('notes:1:needle');
  expect(await box.text('read_file', { path: 'config.yaml' })).not.toContain('.errand');
  const full = await open({ settings: { access: 'full' } });
  expect(await full.text('read_file', { path: config })).toBe('1|needle');
});

test("a worktree in errand's home is open to its own task only", async ({ world, open }) => {
  const folder = join(world.errandHome, 'worktrees/mine');
  mkdirSync(folder, { recursive: true });
  world.write(join(folder, '../other/file'), 'x');
  const box = await open({ context: { folder } });
  await box.call('write_file', { path: 'a', content: 'mine' });
  expect(await box.text('search_files', { pattern: 'mine' })).toBe('a:1:mine');
  expect(await box.text('read_file', { path: '../other/file' })).toMatch(/^Denied/);
});

test("another task's output is hidden", async ({ open }) => {
  const [owner, other] = [await open(), await open()];
  const rest = restOf(await owner.sh('seq 20000'));
  expect(await other.text('read_file', rest)).toMatch(/^Denied.*another task's scratch/);
});

test.runIf(process.platform === 'linux')("a process's environment is hidden", async ({ open }) => {
  const box = await open();
  await box.sh('true');
  const { pid } = box.spawned[0];
  for (const path of [`/proc/${pid}/environ`, `/proc/${pid}/task/${pid}/environ`, '/proc/self/cmdline']) {
    expect(await box.text('read_file', { path }), path).toMatch(/^Denied/);
    expect(await box.text('search_files', { path, pattern: '.' }), path).toMatch(/^Denied/);
  }
  expect(await box.text('read_file', { path: '/proc/meminfo' })).toContain('MemTotal');
});

test('a read task with no sandbox gets no tool that can change things, and trying one is recorded', async ({
  open,
}) => {
  const box = await open({ settings: { access: 'read' } });
  expect(box.names).toEqual(['read_file', 'search_files', 'web_fetch']);
  for (const name of ['write_file', 'edit_file', 'terminal']) expect(box.refuse(name)).toContain('access: write');
  expect(box.refuse('made_up')).toBeUndefined();
  expect(box.denied()).toHaveLength(3);
});
