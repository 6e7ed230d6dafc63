import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { refusal, test } from './desk.ts';

test('cwd is resolved against the caller, through symlinks, and must be a folder', async ({ desk, world }) => {
  const sub = dirname(world.write('sub/a.txt', ''));
  symlinkSync(sub, join(world.cwd, 'link'));
  expect((await desk.delegate({ cwd: 'link' })).cwd).toBe(sub);
  expect((await desk.delegate({ cwd: '~' })).cwd).toBe(world.home);
  await expect(desk.delegate({ cwd: 'none' })).rejects.toMatchObject(refusal('invalid_input', 'does not exist'));
  await expect(desk.delegate({ cwd: 'sub/a.txt' })).rejects.toThrow('is a file');
});

test('an agent stays in its folder, or goes where it is accepted', async ({ desk, world }) => {
  const [own, open, closed] = [
    await desk.project('Own'),
    await desk.project('Open'),
    await desk.project('Closed', { accept_from: ['Open'] }),
  ];
  for (const folder of [join(own, 'sub'), `${own}-old`]) mkdirSync(folder);
  symlinkSync(world.home, join(own, 'link'));
  for (const caller of [{ ...desk.agent, cwd: own }, desk.as(await desk.run({ cwd: own }))]) {
    expect(await desk.delegate({ cwd: 'sub' }, caller)).toMatchObject({ cwd: join(own, 'sub'), project: 'Own' });
    expect((await desk.delegate({ cwd: open }, caller)).project).toBe('Open');
    for (const cwd of ['..', 'link', `${own}-old`, closed]) {
      await expect(desk.delegate({ cwd }, caller), cwd).rejects.toMatchObject(refusal('access_denied'));
    }
  }
  expect((await desk.delegate({ cwd: world.home }, desk.as(await desk.run({ access: 'full' })))).cwd).toBe(world.home);
});

test('from a plain folder, a task runs in the one repository that its text names', async ({ desk, world }) => {
  const app = world.repository({ 'api/handlers.py': '' }, join(world.root, 'app'));
  const spaced = world.repository({}, join(world.root, 'my app'));
  const plain = dirname(world.write(join(world.root, 'plain/pyproject.toml'), ''));
  for (const [context, cwd] of [
    [`The project is in ${app}.`, app],
    [`See (${app}/api/handlers.py:4) and write ${app}/new/file.md`, app],
    [`Project in "${spaced}"`, spaced],
    [`Project in ${spaced} is broken.`, spaced],
    [`Open file://${spaced.replace(' ', '%20')}`, spaced],
    [`Project in **${app}**`, app],
    [`Project in ${plain}/`, plain],
  ]) {
    expect(await desk.delegate({ context }), context).toMatchObject({ cwd, warnings: [expect.stringContaining(cwd)] });
  }
  for (const context of [`Compare ${app} with ${plain}`, `See https://a.example${app}`, `GET /api/users`]) {
    expect((await desk.delegate({ context })).cwd, context).toBe(world.cwd);
  }
});

test('from another repository, a task that may write must be given cwd', async ({ desk, world }) => {
  const context = `Project in ${world.repository({}, join(world.root, 'app'))}`;
  world.repository();
  await expect(desk.delegate({ context })).rejects.toMatchObject(refusal('cwd_required', 'Set cwd'));
  expect((await desk.delegate({ context, access: 'read' })).cwd).toBe(world.cwd);
  expect((await desk.delegate({ context, cwd: '.' })).cwd).toBe(world.cwd);
});

test("the caller's own repository, its worktrees and installed software are not others", async ({ desk, world }) => {
  world.repository();
  const worktree = join(world.root, 'worktree');
  world.git(['worktree', 'add', '-q', worktree]);
  const nvm = world.repository({}, join(world.home, '.nvm'));
  const context = `In ${world.cwd}/a.js and ${worktree}, at ${nvm}/lib/x.js`;
  for (const cwd of [world.cwd, worktree])
    expect((await desk.delegate({ context }, { ...desk.user, cwd })).cwd).toBe(cwd);
});

test('naming a folder in the text takes an agent no further than cwd would', async ({ desk, world }) => {
  const context = `Project in ${world.repository({}, join(world.root, 'app'))}`;
  await expect(desk.delegate({ context }, desk.agent)).rejects.toMatchObject(refusal('access_denied'));
  expect((await desk.delegate({ context, access: 'read' }, desk.agent)).cwd).toBe(world.cwd);
  const inside = world.repository({}, 'inside');
  expect((await desk.delegate({ context: inside }, desk.agent)).cwd).toBe(inside);
});
