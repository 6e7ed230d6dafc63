import { basename, join } from 'node:path';
import { expect } from 'vitest';
import { restOf, toolboxFixtures } from '../tools/support.ts';
import { test as base } from './support.ts';

const test = base.extend(toolboxFixtures);
const confined = (access) => ({ settings: { access, sandbox: 'required' } });

test('a read task gets a shell that keeps its state and can change nothing', async ({ world, open }) => {
  world.write('sub/a', 'text');
  const box = await open(confined('read'));
  expect(await box.sh('cd sub; export A=1; cat a; exit')).toBe('text');
  expect((await box.call('terminal', { command: 'echo x > a' })).failed).toBe(true);
  expect(await box.text('terminal', { command: 'sleep 600', timeout: 0.2 })).toContain('Timed out');
  expect(await box.sh('echo "$PWD $A"; cat a')).toBe(`${world.cwd}/sub 1\ntext`);
});

test.for([
  ['read', 'echo x > a', 'access: write'],
  ['write', 'touch $HOME/outside; echo done', 'access: full'],
  ['write', `node -e "require('fs').writeFileSync('$HOME/outside', '')"`, 'access: full'],
])('under %s, the refused write of `%s` is denied', async ([access, command, setting], { world, open }) => {
  world.write('a', 'It says "Read-only file system" when it fails.');
  const box = await open(confined(access));
  await box.sh('cat a');
  expect(box.denied()).toEqual([]);
  expect(await box.sh(command)).toContain('Denied');
  expect(box.denied()).toEqual([expect.stringContaining(`It needs ${setting}`)]);
});

test('the shell and the file tools see the same files', async ({ world, open }) => {
  const box = await open(confined('write'));
  const log = `${basename(world.root)}.log`;
  const path = await box.sh(`cd "$TMPDIR" && echo built > ${log} && echo "$PWD/${log}"`);
  expect(await box.text('read_file', { path })).toBe('1|built');
  expect(await box.text('search_files', { path, pattern: 'built' })).toMatch(/:1:built$/);

  await box.call('write_file', { path: 'new', content: 'written' });
  expect(await box.sh(`cat ${world.cwd}/new`)).toBe('written');
  expect(await box.sh(`sed -n 9999p ${restOf(await box.sh('seq 20000')).path}`)).toBe('9999');
});

test("a link in the shell's temporary folder opens nothing that is hidden", async ({ world, open }) => {
  const config = world.write(join(world.errandHome, 'config.yaml'), 'hidden');
  const box = await open(confined('write'));
  const link = `${basename(world.root)}.link`;
  const path = await box.sh(`cd "$TMPDIR" && ln -s ${config} ${link} && echo "$PWD/${link}"`);
  expect(await box.text('read_file', { path })).toMatch(/^Denied/);
});
