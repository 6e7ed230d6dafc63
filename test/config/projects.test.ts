import { execFile } from 'node:child_process';
import { rmSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { addProject, listProjects, removeProject } from '../../src/config/projects.ts';
import { test } from '../support/test.ts';
import { ROOT } from '../support/world.ts';

const folderWith = (world, name, settings = '') => dirname(world.write(`${name}/errand.yaml`, settings));

test('adds, lists, renames and removes', async ({ world }) => {
  const home = world.errandHome;
  const plugin = folderWith(world, 'plugin', 'name: Plugin\nagents: {old: {command: [ask]}}');
  symlinkSync(folderWith(world, 'Café'), join(world.cwd, 'link'));
  await addProject({ home, folder: plugin });
  await addProject({ home, folder: join(world.cwd, 'link') });
  expect(statSync(home).mode & 0o777).toBe(0o700);
  expect(await listProjects({ home })).toEqual([
    { name: 'Café', folder: join(world.cwd, 'Café'), agents: ['Main'], trusted: [], problem: null },
    { name: 'Plugin', folder: plugin, agents: ['Main', 'old'], trusted: ['agents.old.command'], problem: null },
  ]);

  await addProject({ home, folder: plugin, name: 'Other' });
  await removeProject({ home, name: 'CAFE\u0301' });
  expect((await listProjects({ home })).map(({ name }) => name)).toEqual(['Other']);
  await expect(removeProject({ home, name: 'Othr' })).rejects.toThrow('Did you mean "Other"?');
});

test('a name belongs to one folder, until that folder is gone', async ({ world }) => {
  const home = world.errandHome;
  const [first, second] = [folderWith(world, 'a/app'), folderWith(world, 'b/APP')];
  await addProject({ home, folder: first });
  await expect(addProject({ home, folder: second })).rejects.toThrow(`The name app belongs to ${first}`);
  rmSync(first, { recursive: true });
  expect((await listProjects({ home }))[0].problem).toContain('no longer exists');
  await addProject({ home, folder: second });
  expect(await listProjects({ home })).toMatchObject([{ folder: second }]);
});

test('processes that add at once lose nothing, and one of them gets a contested name', async ({ world }) => {
  const home = world.errandHome;
  const script = `
    const { addProject } = await import('./src/config/projects.ts');
    const [home, ...folders] = process.argv.slice(1);
    const results = await Promise.allSettled(folders.map((folder) => addProject({ home, folder })));
    console.log(results.filter(({ status }) => status === 'fulfilled').length);`;
  const outputs = await Promise.all(
    ['a', 'b', 'c'].map((who) => {
      const folders = [0, 1, 2, 3].flatMap((n) => [folderWith(world, who + n), folderWith(world, `${who}/same${n}`)]);
      const args = ['--import', 'tsx', '--input-type=module', '-e', script, home, ...folders];
      return promisify(execFile)(process.execPath, args, { cwd: ROOT, env: world.env });
    }),
  );
  expect(outputs.reduce((sum, { stdout }) => sum + Number(stdout), 0)).toBe(16);
  expect(await listProjects({ home })).toHaveLength(16);
});
