import { join } from 'node:path';
import { expect } from 'vitest';
import { succeeding, test } from './support.ts';

const COMMIT = 'echo change > file && git add -A . && git commit -qm Change';
const ORDINARY = [
  COMMIT,
  'git checkout -b other',
  'echo more > file && git stash && git stash pop',
  'git tag a && git tag -d a',
];

const tampering = (gitDir) => [
  `echo > ${gitDir}/hooks/pre-commit`,
  `mv ${gitDir}/hooks ${gitDir}/old`,
  `echo >> ${gitDir}/config`,
  `git config -f ${gitDir}/config core.fsmonitor x`,
  `mv ${gitDir} ${gitDir}.old`,
];

test.for(['.', 'sub'])('git works from the folder %s, but hooks and config stay', async (sub, { task, world }) => {
  world.repository({ 'sub/file': '' });
  const confined = task({ folder: join(world.cwd, sub) });
  expect(await succeeding(confined, [...ORDINARY, ...tampering(`${world.cwd}/.git`)])).toEqual(ORDINARY);
  expect(world.git(['log', '-1', '--format=%s'])).toBe('Change\n');
});

test("git works in a worktree inside errand's home, and other checkouts are safe", async ({ task, world }) => {
  world.repository({ file: '' });
  const [path, other] = ['mine', 'theirs'].map((name) => join(world.errandHome, 'worktrees', name));
  for (const folder of [path, other]) world.git(['worktree', 'add', '-q', folder]);
  const confined = task({ folder: path, worktree: { path, folder: path, origin: world.cwd } });
  const denied = [
    ...tampering(`${world.cwd}/.git`),
    'echo > .git',
    `echo > ${world.cwd}/.git/worktrees/mine/commondir`,
    `echo > ${world.cwd}/.git/worktrees/theirs/HEAD`,
    `echo > ${world.cwd}/file`,
    `ls ${other}`,
  ];
  expect(await succeeding(confined, [...ORDINARY, ...denied])).toEqual(ORDINARY);
  expect(world.git(['log', '-1', '--format=%s', 'mine'])).toBe('Change\n');
});

test.for(['.', 'lib'])('a submodule can be committed to from the folder %s', async (sub, { task, world }) => {
  const source = world.repository({ file: '' }, '../library');
  world.repository();
  world.git(['-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', source, 'lib']);
  const commit = `cd ${world.cwd}/lib && ${COMMIT}`;
  const attempts = [commit, ...tampering(`${world.cwd}/.git/modules/lib`)];
  expect(await succeeding(task({ folder: join(world.cwd, sub) }), attempts)).toEqual([commit]);
});

test.for([
  ['a pointer to it', (git) => `echo gitdir: ${git} > .git`],
  ['a pointer to a worktree of it', (git) => `echo gitdir: ${git}/worktrees/linked > .git`],
  ['a link to it', (git) => `ln -s ${git} .git`],
  ['a commondir', (git) => `git init -q && echo ${git} > .git/commondir`],
])('a task does not gain another repository by writing %s', async ([, plant], { task, world }) => {
  const victim = world.repository({}, '../victim');
  world.git(['worktree', 'add', '-q', '../linked'], victim);
  const confined = task();
  expect(await confined.run(plant(`${victim}/.git`))).toMatchObject({ code: 0 });
  expect(await succeeding(confined, [`touch ${victim}/.git/x`, `touch ${victim}/.git/worktrees/linked/x`])).toEqual([]);
});
