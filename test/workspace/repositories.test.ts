import { join } from 'node:path';
import { expect } from 'vitest';
import { requireRecord, writeRecord } from '../../src/workspace/worktree/records.ts';
import { test } from '../support/test.ts';
import { merged, tools } from './tools.ts';

const LOCAL = 'git -c protocol.file.allow=always';

/** A repository with the submodule `lib`, which has one of its own. What they were cloned from is gone. */
function withSubmodules(world) {
  const { sh } = tools(world);
  world.repository({ deep: 'deep\n' }, '../inner');
  world.repository({ x: '1\n', '.gitignore': 'node_modules' }, '../library');
  world.repository({ a: '1' });
  sh(`${LOCAL} submodule add ../inner inner; git commit -m Add; git tag v1`, join(world.root, 'library'));
  sh(`${LOCAL} submodule add ../library lib; ${LOCAL} submodule update --init --recursive; git commit -m Add`);
  sh('rm -rf ../inner ../library');
}

test('submodules are filled from the local clone, as the user sees them, and are no work', async ({ world }) => {
  withSubmodules(world);
  const { sh, make, keepIfChanged, merge } = tools(world);
  sh('echo mine >> lib/x; mkdir lib/node_modules; echo dependency > lib/node_modules/d');
  const worktree = await make();

  expect(sh('cat lib/x lib/inner/deep lib/node_modules/d', worktree.path)).toBe('1\nmine\ndeep\ndependency\n');
  expect(sh('git submodule status --recursive', worktree.path)).toBe(sh('git submodule status --recursive'));
  expect(sh('git -C lib status -s', worktree.path)).toBe(' M x\n');
  expect(await keepIfChanged(worktree)).toBe(false);
  expect(await merge(await make('echo 2 > a'))).toEqual(merged('a'));
  expect(sh('git -C lib status -s; git -C lib rev-parse --show-toplevel')).toBe(` M x\n${world.cwd}/lib\n`);
});

test.for(['echo 2 > lib/inner/deep', 'cd lib; echo 2 > x; git commit -am Mine; git checkout HEAD~'])(
  'work inside a submodule keeps the worktree: %s',
  async (command, { world }) => {
    withSubmodules(world);
    const { make, merge } = tools(world);
    const worktree = await make(`echo 2 > a; ${command}`);
    expect(await merge(worktree)).toEqual({
      ...merged('a'),
      message: expect.stringContaining('inside submodules (lib'),
    });
    expect([world.exists(worktree.path), world.read('lib/x')]).toEqual([true, '1\n']);
  },
);

test.for(['', '--sparse-index'])(
  'a sparse, partial clone needs nothing from its server %s',
  async (option, { world }) => {
    const server = world.repository({ top: '1', 'near/a': '1\n', 'far/b': '2', 'other/c': '3' }, '../server');
    const { sh, make, merge, keepIfChanged } = tools(world);
    sh(`git -C ${server} config uploadpack.allowFilter true
    git clone --filter=blob:none --sparse file://${server} .; git sparse-checkout set ${option} near
    rm -rf ${server}; mkdir new; echo mine > new/note`);

    const worktree = await make('echo 2 >> near/a; git commit -am Change');
    expect(sh('ls . new', worktree.path)).toBe(sh('ls . new'));
    expect(await merge(worktree)).toEqual(merged('near/a'));
    expect(sh('cat near/a; ls; git status -s')).toBe('1\n2\nnear\nnew\ntop\n M near/a\n?? new/\n');
    // Files that leave the worktree's patterns have not been deleted.
    expect(await keepIfChanged(await make('git sparse-checkout set new'))).toBe(false);
  },
);

test("hooks in an ignored folder run on the task's commits", async ({ world }) => {
  world.repository({ a: '1', '.husky/pre-commit': 'echo refused; exit 1' });
  world.write('.husky/_/.gitignore', '*');
  world.write('.husky/_/pre-commit', '#!/bin/sh\nsh .husky/pre-commit', 0o755);
  const { sh, make, merge } = tools(world);
  sh('git config core.hooksPath .husky/_');
  const worktree = await make('echo 2 > a', { dependencies: [] });
  expect(() => sh('git commit -am Change', worktree.path)).toThrow(/refused/);
  expect(await merge(worktree)).toEqual(merged('a'));
});

test("a worktree in errand's home, whose record has only the first release's fields, still merges", async ({
  world,
}) => {
  world.repository({ a: '1' });
  const { make, merge, diff } = tools(world);
  const made = await make('echo 2 > a; git commit -am Change', { root: join(world.errandHome, 'worktrees') });
  const { worktree, origin, inherited, ignoredUntil } = requireRecord(made, world.env);
  await writeRecord({ worktree, origin, inherited, ignoredUntil }, world.env);
  expect((await diff(worktree)).files).toEqual(['a']);
  expect([await merge(worktree), world.read('a'), world.exists(worktree.path)]).toEqual([merged('a'), '2\n', false]);
});
