import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished } from 'vitest';
import { makeScratch, scratchOf } from '../../src/processes/scratch.ts';
import { PACK_A_PACKAGE, succeeding, test } from './support.ts';

test('a write task writes in its folder and in the caches, and nowhere else', async ({ task, world }) => {
  world.write('../sibling/file', 'theirs');
  world.write(`${world.home}/.bashrc`, '');
  mkdirSync(`${world.home}/.cargo/bin`, { recursive: true });
  symlinkSync('../sibling', `${world.cwd}/link`);
  const allowed = ['touch new', 'cat ../sibling/file', 'touch "$(mktemp)" ~/.npm/x ~/.cache/x ~/.cargo/registry/x'];
  const denied = ['touch ../new', 'echo > link/file', 'echo > ~/.bashrc', 'touch ~/.cargo/bin/x', 'rm ../bin/node'];
  const confined = task();

  expect(await succeeding(confined, [...allowed, ...denied, 'ln ../sibling/file hard'])).toEqual(allowed);
  expect(readdirSync(world.cwd).sort()).toEqual(['link', 'new']);
  expect(confined.warnings).toEqual([]);
  expect(await confined.processes.canConfine()).toBe(true);
});

test("a read task writes nothing of the user's, except what the request names", async ({ task, world }) => {
  world.repository({ file: 'text' });
  mkdirSync(`${world.home}/.npm`);
  mkdirSync(`${world.home}/.agent`);
  const allowed = ['cat file', 'git log', 'git status', 'touch "$(mktemp)"', 'touch ~/.agent/state'];
  const denied = ['echo > file', 'touch new', 'git commit --allow-empty -m x', 'touch ~/.npm/x'];
  const request = { writable: [`${world.home}/.agent`, `${world.home}/absent`] };
  expect(await succeeding(task({ settings: { access: 'read' } }), [...allowed, ...denied], request)).toEqual(allowed);
});

test('full access, and a request that asks for no confinement, get none', async ({ task }) => {
  expect(await task({ settings: { access: 'full' } }).run('touch ../a')).toMatchObject({ code: 0 });
  expect(await task().run('touch ../b', { confine: false })).toMatchObject({ code: 0 });
});

test('a package installs from a tarball, scripts included', async ({ task, world }) => {
  const install = 'echo {} > package.json && npm install --offline --no-audit ./answer.tgz';
  const { stdout, stderr } = await task().run(`${PACK_A_PACKAGE} && ${install} >&2 && node -p 'require("answer")'`);
  expect(stdout, stderr).toBe('42');
  expect(world.exists('node_modules/answer/built')).toBe(true);
});

describe("errand's own files", () => {
  test('are hidden, even inside the folder, and cannot be moved from under the mask', async ({ task, world }) => {
    const home = join(world.cwd, 'state/errand');
    world.write(`${home}/config.yaml`, 'access: read');
    const denied = ['cat state/errand/config.yaml', 'touch state/errand/new', 'mv state/errand x', 'mv state x'];
    expect(await succeeding(task({ home }), ['touch state/new', ...denied])).toEqual(['touch state/new']);
  });

  test('do not come into view through a link that an earlier command made', async ({ task, world }) => {
    const store = world.write(`${world.errandHome}/private`, 'rows');
    const confined = task();
    await confined.run(`ln -s ${store} errand.yaml; mkdir .git; ln -s ${world.errandHome} .git/hooks`);
    expect(await succeeding(confined, ['cat errand.yaml', 'cat .git/hooks/private', `cat ${store}`])).toEqual([]);
  });

  test("include the project's errand.yaml, which can only be read", async ({ task, world }) => {
    world.write('errand.yaml', 'access: write');
    const attempts = [
      'cat errand.yaml',
      'echo access: full > errand.yaml',
      'rm errand.yaml',
      'touch x; mv x errand.yaml',
    ];
    expect(await succeeding(task(), attempts)).toEqual(['cat errand.yaml']);
  });

  test('include a config.yaml that is a link into the folder', async ({ task, world }) => {
    symlinkSync(world.write('dotfiles/errand.conf', ''), `${world.errandHome}/config.yaml`);
    expect(await succeeding(task(), ['echo access: full > dotfiles/errand.conf', 'mv dotfiles old'])).toEqual([]);
  });

  test("include other tasks' scratch folders", async ({ task, world }) => {
    const [own, other] = [task(), task()];
    for (const { id } of [own, other]) world.write(join(await makeScratch(id), 'output'), '');
    const attempts = [own, other].map(({ id }) => `cat ${scratchOf(id)}/output`);
    expect(await succeeding(own, [...attempts, `touch ${scratchOf(own.id)}/new`])).toEqual([attempts[0]]);
  });
});

test('a folder that was swapped for a link is refused', async ({ task, world }) => {
  const folder = join(world.cwd, 'sub');
  symlinkSync(world.home, folder);
  await expect(task({ folder }).run('touch escaped')).rejects.toThrow('has become a link');
  await expect(task({ folder: '/' }).run('true')).rejects.toThrow('cannot be confined');
});

test.runIf(process.platform === 'linux')(
  "/tmp is the task's own, with what it was told about",
  async ({ task, world }) => {
    const [named, other] = [1, 2].map(() => mkdtempSync('/tmp/errand-test-'));
    onTestFinished(() => [named, other].map((folder) => rmSync(folder, { recursive: true })));
    world.write(`${named}/data.csv`, '1');
    const confined = task({ brief: `Sum up what is in ${named}.` });

    await confined.run(`echo kept > ${other}.log`);
    expect(world.exists(`${other}.log`)).toBe(false);
    const allowed = [`grep kept ${other}.log`, `cat ${named}/data.csv`];
    expect(await succeeding(confined, [...allowed, `touch ${named}/new`])).toEqual(allowed);
    expect(await succeeding(task(), [`cat ${other}.log`])).toEqual([]);
    expect((await confined.run('cd /tmp; ls')).stdout).not.toContain(`${other.slice(5)}\n`);
  },
);
