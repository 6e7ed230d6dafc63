import { realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { environmentIn } from '../../src/workspace/worktree/environment.ts';
import * as worktrees from '../../src/workspace/worktree/index.ts';
import { requireRecord } from '../../src/workspace/worktree/records.ts';
import { test } from '../support/test.ts';
import { merged, tools } from './tools.ts';

const filesIn = (sh, folder) =>
  sh('find . -name .git -prune -o -type f -print | sort', folder).replaceAll('./', '').trim().split('\n');
const touchAll = (world, paths) => paths.map((path) => world.write(path, 'mine'));

test('copies what a project needs at any depth, and leaves the rest, which the agent is told of', async ({ world }) => {
  const ignored = 'node_modules/\n/vendor\n/ruby/vendor/bundle\n*.so\n_version.py\nCargo.lock\n.env\ndist\n*.log\n';
  const tracked = ['.gitignore', 'a/b/package.json', 'pkg/__init__.py', 'ruby/vendor/kept'];
  world.repository(Object.fromEntries(tracked.map((path) => [path, ignored])));
  const needed = [
    ...['node_modules/x/index.js', 'a/b/node_modules/y/index.js', 'vendor/z.go', 'ruby/vendor/bundle/gem.rb'],
    ...['pkg/fast.so', 'pkg/_version.py', 'Cargo.lock', 'env/pyvenv.cfg', 'env/bin/python', 'env/.gitignore'],
  ];
  touchAll(world, [...needed, '.env', 'dist/app.js', 'debug.log']);
  world.write('env/.gitignore', '*');
  const { sh, make, keepIfChanged } = tools(world);

  const worktree = await make();
  expect(filesIn(sh, worktree.path).sort()).toEqual([...tracked, ...needed].sort());
  expect(worktrees.describeWorktree(requireRecord(worktree, world.env))).toContain('does not keep: .env, dist/.');
  expect(await keepIfChanged(worktree)).toBe(false);
});

test.for([
  [[], []],
  [['dist'], ['a/dist/x', 'dist/x']],
  [
    ['auto', '*/dist'],
    ['a/dist/x', 'node_modules/x'],
  ],
  [['build/deep'], ['build/deep/x']],
])('worktree_dependencies %j copies %j', async ([dependencies, copied], { world }) => {
  world.repository({ '.gitignore': 'node_modules\ndist\nbuild', 'a/f': '' });
  touchAll(world, ['node_modules/x', 'dist/x', 'a/dist/x', 'build/deep/x', 'build/other']);
  const { sh, make } = tools(world);
  expect(filesIn(sh, (await make('', { dependencies })).path).sort()).toEqual(['.gitignore', 'a/f', ...copied].sort());
});

test.for(['node_modules', 'node_modules/.pnpm', 'node_modules/lib/python3/site-packages'])(
  'many packages in %s, which several cp share, are copied with their modes and times',
  async (wide, { world }) => {
    world.repository({ '.gitignore': 'node_modules' });
    const packages = Array.from({ length: 40 }, (_, at) => `${wide}/-p ${at}/lib/index.js`);
    touchAll(world, [...packages, `${wide}/loose`, 'node_modules/.hidden', 'node_modules/odd/x']);
    const { sh, make } = tools(world);
    sh(`cd node_modules; mkdir empty; ln -s odd link; chmod 750 . odd; chmod 700 odd/x
      ${process.platform === 'linux' ? `touch "$(printf 'odd/\\377')"` : ''}
      find . ! -type l -exec touch -t 202001010000 {} +`);
    // The size of a folder depends on its history.
    const listing = (folder) =>
      sh(`{ ls -ld node_modules; ls -lAR node_modules; } | awk '!/^total/ { $5 = ""; print }'`, folder);

    const copied = listing((await make()).path);
    expect(copied.match(/index\.js/g)).toHaveLength(40);
    expect(copied).toBe(listing(world.cwd));
  },
);

test('nothing done to a dependency reaches the user or counts as work, and it goes with the worktree', async ({
  world,
}) => {
  world.repository({ '.gitignore': 'node_modules/\n/vendor/', a: '1' });
  touchAll(world, ['node_modules/x/index.js', '../shared/lib.php']);
  const { sh, make, merge, diff } = tools(world);
  // Neither this link nor this virtualenv is ignored.
  sh(
    'ln -s ../shared vendor; echo vendor >> .git/info/exclude; mkdir -p venv/bin; touch venv/pyvenv.cfg venv/bin/python',
  );
  const worktree = await make(`echo task | tee node_modules/x/index.js node_modules/new vendor/lib.php venv/bin/python a
    git add -A; git add -f node_modules; git commit -m All`);

  expect(sh('cat node_modules/x/index.js ../shared/lib.php venv/bin/python; ls node_modules')).toBe('mineminex\n');
  expect(sh(`git ls-tree --name-only ${worktree.branch}`)).not.toContain('venv');
  expect((await diff(worktree)).files).toEqual(['a']);
  expect(await merge(worktree)).toEqual(merged('a'));
  expect(sh('ls -A ~/errand-worktrees')).toBe('');
});

test.for([['auto'], []])("a link to the user's own folders is not work: %j", async (dependencies, { world }) => {
  world.repository({ '.gitignore': 'node_modules/\ndist/', a: '1' });
  touchAll(world, ['node_modules/x', 'dist/x']);
  const { make, merge } = tools(world);
  const link = `rm -rf node_modules; ln -s ${world.cwd}/node_modules ${world.cwd}/dist .; echo 2 > a; git add -A`;
  expect(await merge(await make(link, { dependencies }))).toEqual(merged('a'));
  expect(world.read('node_modules/x') + world.read('dist/x')).toBe('minemine');
});

test("links and launchers lead to the worktree's own packages, however they were written", async ({ world }) => {
  world.repository({ '.gitignore': 'node_modules', 'packages/a/index.js': '' });
  world.write('../outside/index.js', '');
  world.write('node_modules/.bin/tool', `#!/bin/sh\necho "${world.cwd}/packages/a:${world.cwd}-other"`, 0o755);
  const { sh, make } = tools(world);
  sh(`ln -s work ../alias; cd node_modules; ln -s ../packages/a relative; ln -s ${world.cwd}/packages/a absolute
    ln -s ${world.root}/alias/packages/a aliased; ln -s ../../work/packages/a roundabout; ln -s ../../outside outside`);

  const { path } = await make();
  const leadsTo = (name) => realpathSync(join(path, 'node_modules', name));
  const own = join(path, 'packages/a');
  expect(['relative', 'absolute', 'aliased', 'roundabout'].map(leadsTo)).toEqual([own, own, own, own]);
  expect(leadsTo('outside')).toBe(join(world.root, 'outside'));
  expect(sh('node_modules/.bin/tool', path)).toBe(`${own}:${world.cwd}-other\n`);
});

test('variables, linked commands and the check lead to the worktree too', async ({ world }) => {
  world.repository({ '.gitignore': 'tools', 'cli.sh': '#!/bin/sh\necho mine', 'lib/x': '' });
  world.write('tools/compiler', '');
  const { sh, make } = tools(world);
  sh(`chmod +x cli.sh; ln -s ${world.cwd}/cli.sh ${world.bin}/linked`);
  const worktree = await make("sed -i.old 's/mine/task/' cli.sh", { root: join(world.root, "it's here") });
  const record = requireRecord(worktree, world.env);
  const { path } = worktree;

  const given = { NODE_PATH: `/usr/lib:${world.cwd}/lib`, TOP: world.cwd, CC: `${world.cwd}/tools/compiler` };
  const env = environmentIn(record, { ...world.env, ...given });
  expect(env).toMatchObject({ NODE_PATH: `/usr/lib:${path}/lib`, TOP: path, CC: given.CC, HOME: world.home });
  expect(tools({ ...world, env }).sh('linked')).toBe('task\n');
  for (const written of [
    world.cwd,
    `"${world.cwd}"`,
    `'${world.cwd}/lib/..'`,
    '~/../work',
    '"$HOME/../work"',
    '"$HOME"/../work',
  ]) {
    expect(sh(worktrees.relocateCheck(record, `cd ${written} && ./cli.sh`, world.env)), written).toBe('task\n');
  }
});

test.for([
  ['plain', '# Local settings\n*.local\n!skip.local\nconf/\n'],
  ['from Windows', '\ufeff*.local\r\n!skip.local\r\nconf/\r\n'],
])('.worktreeinclude adds to worktree_include: %s', async ([, text], { world }) => {
  world.repository({ '.gitignore': '*.local\n.env\nconf', '.worktreeinclude': text });
  touchAll(world, ['a.local', 'skip.local', 'conf/deep/x']);
  world.write('.env', 'secret', 0o600);
  const { sh, make, keepIfChanged } = tools(world);

  const worktree = await make('', { include: ['.env'] });
  expect(filesIn(sh, worktree.path)).toEqual(expect.arrayContaining(['.env', 'a.local', 'conf/deep/x']));
  expect([world.exists(join(worktree.path, 'skip.local')), statSync(join(worktree.path, '.env')).mode & 0o777]).toEqual(
    [false, 0o600],
  );
  expect(await keepIfChanged(worktree)).toBe(false);
  expect(await keepIfChanged(await make('echo task > a.local'))).toBe(true);
});

test('an extension that came from the checkout and was not rebuilt is named', async ({ world }) => {
  world.repository({ '.gitignore': '*.so', 'fast.c': '' });
  world.write('fast.so', '');
  const { sh, make } = tools(world);
  const worktree = await make();
  const warnings = (...modified) => worktrees.staleExtensionWarnings(requireRecord(worktree, world.env), modified);
  expect([warnings('a.py'), warnings('fast.c')]).toEqual([[], [expect.stringContaining('did not rebuild fast.so')]]);
  sh('echo built > fast.so', worktree.path);
  expect(warnings('fast.c')).toEqual([]);
});

test.for([
  ['a variable', (world) => Object.assign(world.env, { CARGO_TARGET_DIR: join(world.home, 'target') })],
  [
    "Cargo's settings",
    (world) => world.write(join(world.home, '.cargo/config.toml'), '[build]\ntarget-dir = "/target"'),
  ],
])('a Cargo target folder that is shared through %s is replaced by its own', async ([, share], { world }) => {
  world.repository({ 'Cargo.toml': '' });
  const targetOf = (worktree) => environmentIn(requireRecord(worktree, world.env), world.env).CARGO_TARGET_DIR;
  const { make } = tools(world);
  expect(targetOf(await make())).toBeUndefined();
  share(world);
  const worktree = await make();
  expect(targetOf(worktree)).toBe(`${worktree.path}-support/target`);
});

test('what git keeps in a folder of dependencies is work, though the checkout has none of it yet', async ({
  world,
}) => {
  world.repository({ '.gitignore': '.yarn/*\n!.yarn/patches' });
  world.write('.yarn/install-state.gz', '');
  const { make, merge } = tools(world);
  const worktree = await make('cat .yarn/install-state.gz; mkdir .yarn/patches; echo 1 > .yarn/patches/a.patch');
  expect(await merge(worktree)).toEqual(merged('.yarn/patches/a.patch'));
});

test("a variable never leads to the checkout's build, and one that stays in the checkout is named", async ({
  world,
}) => {
  world.repository({ '.gitignore': 'dist\ntools' });
  const [APP, CC] = touchAll(world, ['dist/app', 'tools/compiler']);
  const env = { ...world.env, APP, CC, PATH: `${world.cwd}/dist:${world.bin}` };
  const worktree = await tools(world).make();
  const { path } = worktree;
  const relocated = { APP: `${path}/dist/app`, CC, PATH: `${path}/dist:${world.bin}` };
  expect(environmentIn(requireRecord(worktree, env), env)).toMatchObject(relocated);
  expect(await worktrees.copyDependencies(worktree, { settings: { worktree_include: [] }, env })).toEqual([
    expect.stringContaining(`CC still leads to ${CC} in your checkout`),
  ]);
});

test('a link that git keeps, and that names the checkout, leads to the worktree and is no work', async ({ world }) => {
  world.repository({ 'src/a': 'mine\n', 'test/keep': '' });
  const { sh, make, merge, keepIfChanged } = tools(world);
  sh('ln -s "$PWD/src" test/lib');
  expect(await keepIfChanged(await make())).toBe(false);
  const worktree = await make('echo task > test/lib/a');
  expect(world.read('src/a')).toBe('mine\n');
  expect(await merge(worktree)).toEqual(merged('src/a'));
  expect(sh('readlink test/lib')).toBe(`${world.cwd}/src\n`);
});
