import fs, { appendFileSync, lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { test } from '../support/test.ts';
import { merged, tools } from './tools.ts';

const BEFORE = { edited: '1\n2\n3\n', gone: '1', file: '1', 'folder/x': '1', 'last/only': '1' };
const EVERY_CHANGE = `echo task >> edited; rm -r gone file folder last; mkdir -p file new/deep
  echo 1 | tee file/x folder new/deep/x empty; ln -s edited link`;

/** Every file, link and folder of the checkout, with its mode and content. */
function stateOf({ cwd }) {
  const paths = readdirSync(cwd, { recursive: true }).filter((path) => !/^\.git(\/|$)/.test(path));
  return paths.sort().map((path) => {
    const stats = lstatSync(join(cwd, path));
    const read = stats.isSymbolicLink() ? readlinkSync : readFileSync;
    return `${path} ${stats.mode.toString(8)} ${stats.isDirectory() ? '' : read(join(cwd, path))}`;
  });
}

/** Runs `act` before each rename of a merge, with the count so far. The renames themselves are real. */
function atEachRename(act) {
  const { renameSync } = fs;
  let count = 0;
  const restore = () => {
    fs.renameSync = renameSync;
    syncBuiltinESMExports();
  };
  fs.renameSync = (...paths) => {
    act(count++, paths.map(String));
    renameSync(...paths);
  };
  syncBuiltinESMExports();
  onTestFinished(restore);
  return restore;
}

test('a failure at any step leaves every file as it was', async ({ world }) => {
  world.repository(BEFORE);
  const { sh, make, merge } = tools(world);
  const worktree = await make(EVERY_CHANGE);
  sh("mkdir -p empty/inner; printf '0\\n1\\n2\\n3\\n' > edited; chmod 600 edited");
  const before = stateOf(world);

  let step = 0;
  for (; ; step++) {
    const restore = atEachRename((count) => {
      if (count === step) throw Object.assign(new Error('no space left on device'), { code: 'ENOSPC' });
    });
    const result = await merge(worktree).catch((error) => error.message);
    restore();
    if (result.state === 'merged') break;
    expect([result, stateOf(world)]).toEqual([expect.stringMatching(/^Nothing was merged.*disk is full/), before]);
  }
  expect(step).toBeGreaterThan(10);
  expect(sh('cat edited file/x folder empty; ls -A')).toBe(
    '0\n1\n2\n3\ntask\n1\n1\n1\n.git\nedited\nempty\nfile\nfolder\nlink\nnew\n',
  );
  expect(sh('ls .git ~/.errand/merges')).not.toMatch(/errand-merge|\.open/);
});

test.for([
  ['before its turn', 'a'],
  ['between its check and its replacement', 'b'],
])('an edit that the user saves during a merge is kept: %s', async ([, during], { world }) => {
  world.repository({ a: '1\n', b: '1\n2\n3\n' });
  const { make, merge } = tools(world);
  const worktree = await make("echo task > a; printf 'task\\n2\\n3\\n' > b");
  const restore = atEachRename((_, [, target]) => {
    if (target !== join(world.cwd, during)) return;
    appendFileSync(join(world.cwd, 'b'), 'mine\n');
    restore();
  });
  expect([await merge(worktree), world.read('b')]).toEqual([merged('a', 'b'), 'task\n2\n3\nmine\n']);
});

test('modes are kept, and only the task’s own changes of them are made', async ({ world }) => {
  world.repository({ secret: '1', shared: '2', tool: '3', moved: '4', narrowed: '5' });
  const { sh, make, merge } = tools(world);
  sh('chmod 600 secret moved; chmod 664 shared; chmod 640 tool');
  await merge(
    await make('echo x | tee secret shared narrowed new; chmod +x tool; mv moved renamed; chmod 600 narrowed new'),
  );
  const modeOf = (file) => (lstatSync(join(world.cwd, file)).mode & 0o777).toString(8);
  const files = ['secret', 'shared', 'tool', 'renamed', 'narrowed', 'new'];
  expect(files.map(modeOf)).toEqual(['600', '664', '750', '600', '600', '600']);
});

test.for([
  ['git switch -c other', 'other', 'the branch other'],
  ['git switch --detach', null, 'no branch'],
])('names the branch that it merged onto, after %s', async ([command, branch, words], { world }) => {
  world.repository();
  const { sh, make, merge } = tools(world);
  const worktree = await make('echo 1 > a');
  sh(command);
  const message = `The task began on the branch main, and your checkout is now on ${words}.`;
  expect(await merge(worktree)).toEqual({ ...merged('a'), branch, message });
});

test('a worktree that was kept brings only its newer work the second time', async ({ world }) => {
  world.repository({ a: '1', '.gitignore': '*.out' });
  const { sh, make, merge } = tools(world);
  const worktree = await make('echo 2 > a; echo 1 > report.out');
  await merge(worktree);
  sh('echo mine > a');
  sh('echo 1 > b', worktree.path);
  expect([(await merge(worktree)).files, world.read('a')]).toEqual([['b'], 'mine\n']);
});
