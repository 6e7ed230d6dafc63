import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readlinkSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import * as worktrees from '../../src/workspace/worktree/index.ts';
import { requireRecord, writeRecord } from '../../src/workspace/worktree/records.ts';
import { test } from '../support/test.ts';
import { ROOT } from '../support/world.ts';
import { merged, tools } from './tools.ts';

const LINES = '1\n2\n3\n4\n5\n6\n7\n8\n9\n';

test('is refused outside git', async ({ world }) => {
  await expect(worktrees.requireRepository(world.cwd, world.env)).rejects.toThrow(/needs a git repository/);
  await worktrees.requireRepository(world.repository(), world.env);
});

test('starts from what the caller sees, and leaves no trace when unchanged', async ({ world }) => {
  world.repository({ 'sub/a': '1', gone: '1', assumed: '1', skipped: '1', '.gitignore': '.env\nsecret\n__pycache__' });
  const { sh, make, keepIfChanged, refs, merge } = tools(world);
  sh('git update-index --assume-unchanged assumed; git update-index --skip-worktree skipped; rm gone');
  sh('printf 2 | tee sub/a assumed skipped staged intended untracked .env secret; git add staged; git add -N intended');
  const index = world.read('.git/index');
  const worktree = await make('mkdir __pycache__; touch __pycache__/a', {
    cwd: join(world.cwd, 'sub'),
    include: ['.env'],
  });

  expect(worktree.folder).toBe(join(worktree.path, 'sub'));
  expect(sh('cat sub/a assumed skipped staged intended untracked .env; git status -s', worktree.path)).toBe('2222222');
  expect(readdirSync(worktree.path).filter((name) => ['gone', 'secret'].includes(name))).toEqual([]);
  expect(await keepIfChanged(worktree)).toBe(false);
  expect([world.exists(worktree.path), refs(), world.read('.git/index')]).toEqual([false, 'refs/heads/main', index]);
  expect((await merge(worktree)).message).toMatch(/changed nothing/);
});

test('works with no commit and no identity, and from another worktree', async ({ world }) => {
  const { sh, make, merge } = tools(world);
  sh('git init -q; echo 1 > a');
  const outer = await make('echo 2 >> a');
  expect(await merge(await make('echo 3 >> a', { cwd: outer.path }))).toEqual({ ...merged('a'), branch: outer.branch });
  expect(world.read('a')).toBe('1\n');
  await merge(outer);
  expect(world.read('a')).toBe('1\n2\n3\n');
});

test('is made once for a task, even after a crash half way, and its set-up is not work', async ({ world }) => {
  world.repository({ a: '1' });
  const { sh, make, diff } = tools(world);
  const taskId = randomUUID();
  const half = requireRecord(await make('rm a', { taskId }), world.env);
  await writeRecord({ ...half, unfinished: true }, world.env);
  const started = await worktrees.commitSetup(await make('cat a > installed', { taskId }), world.env);
  sh('echo 1 > work', started.path);
  expect(await worktrees.commitSetup(await make('', { taskId }), world.env)).toEqual(started);
  expect(await diff(started)).toMatchObject({ state: 'changed', files: ['work'], diff: expect.stringContaining('+1') });
});

const EVERY_CHANGE = `printf '\\0\\1\\377' > binary; rm gone; git mv old new; chmod +x mode; git commit -qm part
  ln -s mode link; printf 'a\\r\\nc\\r\\n' > crlf; rm file; mkdir file; echo 1 > 'file/é "x"'; rm -r dir; echo 1 > dir
  echo 1 > forced.out; git add -f forced.out`;
const BEFORE = { gone: '1', old: LINES, mode: '', crlf: 'a\r\nb\r\n', file: 'f', 'dir/x': 'x', '.gitignore': '*.out' };

test('merges every kind of change into a checkout that has moved on', async ({ world }) => {
  world.repository(BEFORE);
  const { sh, make, merge, refs } = tools(world);
  const worktree = await make(EVERY_CHANGE);
  sh('echo 10 >> old; git commit -qam later; echo 11 >> old; echo mine > staged; git add staged');
  const index = world.read('.git/index');

  expect((await merge(worktree)).state).toBe('merged');
  expect(sh('cat new crlf dir file/* forced.out staged')).toBe(`${LINES}10\n11\na\r\nc\r\n1\n1\n1\nmine\n`);
  expect([world.exists('gone'), world.exists('old'), statSync(join(world.cwd, 'binary')).size]).toEqual([
    false,
    false,
    3,
  ]);
  expect([readlinkSync(join(world.cwd, 'link')), statSync(join(world.cwd, 'mode')).mode & 0o100]).toEqual([
    'mode',
    0o100,
  ]);
  expect([world.exists(worktree.path), refs(), world.read('.git/index')]).toEqual([false, 'refs/heads/main', index]);
  expect(await merge(worktree)).toEqual({ state: 'skipped', files: [], message: 'It is already merged.' });
});

test('a patch carries every kind of change', async ({ world }) => {
  world.repository(BEFORE);
  const { make, diff } = tools(world);
  const from = await make(EVERY_CHANGE);
  const receiver = { cwd: world.cwd, taskId: randomUUID(), env: world.env };
  const exported = await worktrees.exportChanges(from, world.env);
  const to = await worktrees.importChanges(exported, receiver);
  // As after a crash.
  expect(await worktrees.importChanges(exported, receiver)).toEqual(to);
  expect(await diff(to)).toEqual(await diff(from));
});

test('a conflict changes nothing and names the files, ignored ones too', async ({ world }) => {
  world.repository({ a: '1', b: '1', '.gitignore': '.env' });
  const { sh, make, merge, discard, refs } = tools(world);
  const worktree = await make('echo agent | tee a b .env place; git add -f .env');
  sh('mkdir place; echo user | tee a .env place/x');
  expect(await merge(worktree)).toMatchObject({ state: 'conflict', files: ['.env', 'a', 'place'] });
  expect(sh('cat a .env place/x b')).toBe('user\nuser\nuser\n1');
  expect(await discard(worktree)).toEqual({ state: 'discarded', files: ['.env', 'a', 'b', 'place'] });
  expect([world.exists(worktree.path), refs()]).toEqual([false, 'refs/heads/main']);
});

test('several processes make and merge worktrees at once', async ({ world }) => {
  world.repository({ a: LINES });
  // A holder that died.
  world.write('.git/errand-lock/holder', JSON.stringify({ bootId: 'earlier', pid: 1, startTime: '0' }));
  const program = `
    import { writeFileSync } from 'node:fs';
    import * as w from './src/workspace/worktree/index.ts';
    const [cwd, ...lines] = process.argv.slice(1), { env } = process;
    const snapshot = { origin: cwd, commit: '${world.git(['rev-parse', 'HEAD']).trim()}' };
    await Promise.all(lines.map(async (line) => {
      const made = await w.createWorktree({ snapshot, cwd, taskId: line, inherit: [], env });
      writeFileSync(made.path + '/a', ${JSON.stringify(LINES)}.replace(line, 'x'));
      await w.mergeWorktree(made, env);
    }));`;
  const args = ['--import', 'tsx', '--input-type=module', '-e', program, world.cwd];
  const run = (...lines) => promisify(execFile)(process.execPath, [...args, ...lines], { cwd: ROOT, env: world.env });
  await Promise.all([run('1', '5', '9'), run('3', '7')]);
  expect(world.read('a')).toBe('x\n2\nx\n4\nx\n6\nx\n8\nx\n');
});

test.for([
  ['in order', [0, 1, 2]],
  ['the dependents alone', [1, 2]],
  ['backwards', [2, 1, 0]],
])('inherited work is merged once: %s', async ([, order], { world }) => {
  world.repository({ a: '1\n' });
  const { sh, make, merge, keepIfChanged } = tools(world);
  const first = await make('echo 2 > a; echo 1 > draft');
  const idle = await make('', { inherit: [first] });
  expect(await keepIfChanged(idle)).toBe(false);
  const all = [
    first,
    await make('echo 3 > a; rm draft', { inherit: [first] }),
    await make('cp a b', { inherit: [idle] }),
  ];
  for (const at of order) expect((await merge(all[at])).state).not.toBe('conflict');
  expect(sh('ls; cat a b')).toBe('a\nb\n3\n2\n');
});

test('dependencies that conflict are named', async ({ world }) => {
  world.repository({ 'a.txt': '1' });
  const { make } = tools(world);
  const inherit = [await make('echo 2 > a.txt'), await make('echo 3 > a.txt')];
  await expect(make('', { inherit })).rejects.toMatchObject({
    code: 'git_failed',
    message: expect.stringContaining('a.txt'),
  });
});

test.for([
  ['stashed work', 'echo 2 > a; git stash; git reset --hard'],
  ['commits that are not checked out', 'git switch -c side; echo 2 > a; git commit -am x; git switch -'],
  ['commits that are not checked out', 'git switch -d; echo 2 > a; git commit -am x; git switch -'],
  ['ignored files', 'echo 1 > report.out'],
  ['repositories of its own', 'git init inner; echo 1 > inner/x'],
])('keeps %s: %s', async ([kind, command], { world }) => {
  world.repository({ a: '1', '.gitignore': '*.out' });
  const { make, keepIfChanged, merge } = tools(world);
  const sibling = await make('echo sibling > a');
  const worktree = await make(command);
  expect(await keepIfChanged(worktree)).toBe(true);
  expect((await merge(worktree)).message).toContain(kind);
  expect(world.exists(worktree.path)).toBe(true);
  expect(await merge(sibling)).toEqual(merged('a'));
  expect(world.read('a')).toBe('sibling\n');
});

test('runs nothing that a worktree or its repository names, and ignores inherited git variables', async ({ world }) => {
  world.repository({ a: LINES });
  const { sh, make, keepIfChanged, diff, merge } = tools(world);
  const worktree = await make(`echo '* filter=x diff=x merge=x' > .gitattributes; echo 10 >> a; rm .git; git init -q`);
  const program = world.write(join(world.root, 'program'), `#!/bin/sh\ntouch ${world.root}/ran`, 0o755);
  const keys =
    'core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external merge.x.driver merge.default';
  for (const folder of [world.cwd, worktree.path]) {
    sh(`for key in ${keys}; do git config $key ${program}; done; git config merge.default x`, folder);
    sh(
      `for hook in post-checkout post-index-change reference-transaction; do cp ${program} .git/hooks/$hook; done`,
      folder,
    );
  }
  world.write('a', `0\n${LINES}`);
  Object.assign(world.env, { GIT_DIR: join(worktree.path, '.git'), GIT_INDEX_FILE: join(world.root, 'ran') });

  expect(await keepIfChanged(worktree)).toBe(true);
  expect((await diff(worktree)).files).toEqual(['.gitattributes', 'a']);
  await make('', { inherit: [worktree] });
  expect((await merge(worktree)).state).toBe('merged');
  expect([world.read('a'), world.exists(join(world.root, 'ran'))]).toEqual([`0\n${LINES}10\n`, false]);
});

test('files under the user’s own filter are checked out through it, and are not taken for work', async ({ world }) => {
  const { sh, make, diff, merge } = tools(world);
  sh(`git config --global filter.up.clean 'tr a-z A-Z'; git config --global filter.up.smudge 'tr A-Z a-z'`);
  world.repository({ '.gitattributes': '*.big filter=up', 'a.big': 'one\n', 'b.big': 'two\n' });
  sh('touch -t 200001010000 *.big; git update-index --refresh');
  const worktree = await make('cat a.big > b.big');
  expect((await diff(worktree)).files).toEqual(['b.big']);
  expect(await merge(worktree)).toEqual(merged('b.big'));
  expect(sh('cat a.big b.big')).toBe('one\none\n');
});

test('build output keeps a worktree that has nothing else, but not one that is merged', async ({ world }) => {
  world.repository({ a: '1', '.gitignore': 'dist' });
  const { sh, make, keepIfChanged, merge } = tools(world);
  const worktree = await make('mkdir dist; echo 1 > dist/app');
  expect(await keepIfChanged(worktree)).toBe(true);
  sh('echo 2 > a; git commit -am first; git commit --amend -m second', worktree.path);
  expect(await merge(worktree)).toEqual({
    ...merged('a'),
    message: expect.stringContaining('dist/app'),
  });
});

test('handles submodules, a split index, a sparse checkout and converted line ends', async ({ world }) => {
  world.repository({ x: '1' }, 'module');
  world.repository({ 'near/a': 'a\r\n', 'far/b': '1', 'far/c': '1', '.gitattributes': 'a text eol=crlf' });
  const { sh, make, merge } = tools(world);
  sh('git sparse-checkout set near; git update-index --split-index; echo 2 > module/x');
  const worktree = await make(`printf 'b\\r\\n' >> near/a; git sparse-checkout add far; echo 2 >> far/b`);
  expect(await merge(worktree)).toEqual(merged('far/b', 'near/a'));
  expect(sh('cat near/a far/* module/x')).toBe('a\r\nb\r\n12\n2\n');
});

test('a merge writes line ends by the attributes as they will be, in any folder', async ({ world }) => {
  const crlf = '* text eol=crlf\n';
  world.repository({ 'kept/.gitattributes': crlf, 'gone/.gitattributes': crlf, 'new/a': '' });
  const { make, merge } = tools(world);
  const attributes = 'mv gone/.gitattributes new';
  await merge(await make(`${attributes}; mkdir kept/deep; echo 1 | tee kept/deep/b gone/b new/b`));
  expect(['kept/deep/b', 'gone/b', 'new/b'].map((file) => world.read(file))).toEqual(['1\r\n', '1\n', '1\r\n']);
});

test('a worktree or an origin that was deleted by hand can still be discarded', async ({ world }) => {
  world.repository({ a: '1' });
  const { make, merge, discard, refs } = tools(world);
  const [deleted, orphan] = [await make(), await make('echo 2 > a')];
  rmSync(deleted.path, { recursive: true });
  expect((await merge(deleted)).message).toContain('is gone');
  await discard(deleted);
  expect(refs()).not.toContain(deleted.branch);
  rmSync(world.cwd, { recursive: true });
  expect((await merge(orphan)).message).toContain('is gone');
  expect([(await discard(orphan)).state, world.exists(orphan.path)]).toEqual(['discarded', false]);
});

test("a worktree made from another task's is merged into your checkout once that one is gone", async ({ world }) => {
  world.repository({ a: '1' });
  const { sh, make, keepIfChanged, merge } = tools(world);
  sh('git branch errand');
  const outer = await make();
  const inner = await make('echo 2 > b', { cwd: outer.path });
  expect(await keepIfChanged(outer)).toBe(false);
  expect(await merge(inner)).toEqual(merged('b'));
  expect(world.read('b')).toBe('2\n');
});

test('discarded work does not come back with a task that came after it', async ({ world }) => {
  world.repository();
  const { make, discard, merge } = tools(world);
  const first = await make('echo 1 > a');
  const second = await make('echo 2 > b', { inherit: [first] });
  await discard(first);
  expect(await merge(second)).toEqual(merged('b'));
});

test('an ignored file that the task wrote itself is not taken for build output', async ({ world }) => {
  world.repository({ '.gitignore': 'build' });
  const worktree = await tools(world).make('echo 1 > a; mkdir build; echo 2 > build/release.sh');
  expect((await worktrees.mergeWorktree(worktree, world.env, ['build/release.sh'])).message).toMatch(/kept.*release/);
  expect(world.exists(join(worktree.path, 'build/release.sh'))).toBe(true);
});

test("a removed worktree's files are deleted, and pruning deletes what was left of them", async ({ world }) => {
  world.repository({ a: '1' });
  const { make, discard } = tools(world);
  const trash = () => readdirSync(join(world.errandHome, 'trash'));
  const worktree = await make('echo 2 > a');
  await discard(worktree);
  expect(existsSync(worktree.path)).toBe(false);
  await expect.poll(trash).toEqual([]);

  world.write(join(world.errandHome, 'trash/left/by/a/kill'), '');
  await world.errand(['gc']);
  expect(trash()).toEqual([]);
});

test.for([
  ['echo 2 > a', true],
  ['echo 2 > a; echo 1 > a', false],
  ["printf '1\\r\\n' > a", false],
  ['git reset --hard main', false],
])(
  'a file that is named as modified keeps the worktree only if it is a change: %s',
  async ([command, isKept], { world }) => {
    world.repository({ a: '1\n', '.gitattributes': 'a text' });
    const { make, sh } = tools(world);
    const worktree = await make();
    sh('echo newer > a; git commit -am Newer');
    sh(command, worktree.path);
    expect(await worktrees.keepIfChanged(worktree, world.env, ['a'])).toBe(isKept);
  },
);
