import { join } from 'node:path';
import { expect } from 'vitest';
import { newId } from '../../src/core/ids.ts';
import { diffUncommitted } from '../../src/workspace/git/patches.ts';
import * as worktrees from '../../src/workspace/worktree/index.ts';
import { test } from '../support/test.ts';
import { merged, tools } from './tools.ts';

const SECRET = 'secret one\n2\n3\n4\n5\nsecret six\n';
/** One line of cipher text, so that git itself cannot merge two edits. */
const CIPHER = { 'encrypt.sh': "tr 'a-z\\n' 'n-za-m|'", 'decrypt.sh': "tr 'n-za-m|' 'a-z\\n'" };

/** A repository that encrypts `keys/*.key` with scripts of its own. */
function encrypted(world) {
  const { sh } = tools(world);
  sh("git init -b main; git config filter.x.clean 'sh encrypt.sh'; git config filter.x.smudge 'sh decrypt.sh'");
  world.repository({ ...CIPHER, 'keys/.gitattributes': '*.key filter=x', 'keys/a.key': SECRET });
  return { ...tools(world), objects: () => sh('git cat-file --batch-all-objects --batch | tr -d "\\0"') };
}

test('the task, the diff and the merge have plain text, and the objects never do', async ({ world }) => {
  const { sh, make, diff, merge, objects } = encrypted(world);
  sh('echo secret uncommitted >> keys/a.key');
  const worktree = await make("sed -i.old 's/one/two/' keys/a.key; rm keys/*.old; echo secret new > keys/b.key");
  sh('echo secret later >> keys/a.key');

  expect((await diff(worktree)).diff).toContain('-secret one\n+secret two\n');
  await diffUncommitted(world.cwd, ['keys/a.key'], world.env);
  expect(await merge(worktree)).toEqual(merged('keys/a.key', 'keys/b.key'));
  expect(sh('cat keys/*.key')).toBe(`${SECRET.replace('one', 'two')}secret uncommitted\nsecret later\nsecret new\n`);
  expect(objects()).toContain('frperg');
  expect(objects()).not.toContain('secret');
});

test('a conflict shows plain text, and stores none', async ({ world }) => {
  const { sh, make, merge, objects } = encrypted(world);
  const worktree = await make('echo secret task > keys/a.key');
  sh('echo secret mine > keys/a.key');
  expect((await merge(worktree)).hunks).toMatch(/secret mine\n.*secret task\n/s);
  expect(objects()).not.toContain('secret');
});

test('work that is inherited, or comes from another machine, stays encrypted', async ({ world }) => {
  const { sh, make, merge, objects } = encrypted(world);
  const first = await make('echo secret first >> keys/a.key');
  const second = await make('', { inherit: [first] });
  expect(sh('cat keys/a.key', second.path)).toBe(`${SECRET}secret first\n`);

  const exported = await worktrees.exportChanges(first, world.env);
  await merge(await worktrees.importChanges(exported, { cwd: world.cwd, taskId: newId(), env: world.env }));
  expect(world.read('keys/a.key')).toBe(`${SECRET}secret first\n`);
  expect(objects()).not.toContain('secret');
});

test.for([
  ['its script', (ran) => `echo 'touch ${ran}; cat' | tee encrypt.sh decrypt.sh`],
  ['its setting', (ran) => `git config filter.x.clean 'touch ${ran}; cat'`],
  ['its attribute', () => 'rm keys/.gitattributes'],
])('the filter stays as the user had it, though the task changes %s', async ([, change], { world }) => {
  const { make, merge, objects } = encrypted(world);
  const ran = join(world.root, 'ran');
  const worktree = await make(`echo secret task >> keys/a.key; ${change(ran)}`);
  expect((await merge(worktree)).state).toBe('merged');
  expect([world.read('keys/a.key'), world.exists(ran)]).toEqual([`${SECRET}secret task\n`, false]);
  expect(objects()).not.toContain('secret');
});

test('a filter that the task has put out of action is an error, and no plain text', async ({ world }) => {
  const { make, merge, objects } = encrypted(world);
  const worktree = await make('echo secret task >> keys/a.key; git config filter.x.process cat');
  await expect(merge(worktree)).rejects.toThrow(/Nothing was merged.*filter/);
  expect(objects()).not.toContain('secret');
});

test('with core.autocrlf, both sides keep their line ends', async ({ world }) => {
  const { sh, make, merge } = tools(world);
  sh('git config --global core.autocrlf true');
  world.repository({ a: '1\r\n2\r\n3\r\n' });
  const worktree = await make("printf '4\\r\\n' >> a");
  world.write('a', '0\r\n1\r\n2\r\n3\r\n');
  expect([await merge(worktree), world.read('a')]).toEqual([merged('a'), '0\r\n1\r\n2\r\n3\r\n4\r\n']);
});

test('a merge keeps the lines of the user that a clean filter leaves out', async ({ world }) => {
  const { sh, make, merge } = tools(world);
  sh("git init -b main; git config filter.x.clean 'sed /local/d'");
  world.repository({ '.gitattributes': 'a filter=x', a: '1\n2\n3\n' });
  sh('echo local >> a');
  const worktree = await make("printf '0\\n2\\n3\\n' > a; git commit -am Task; rm a; git checkout a");
  expect([await merge(worktree), world.read('a')]).toEqual([merged('a'), '0\n2\n3\nlocal\n']);
});

test.for([
  ['with a filter that needs an ignored file', 'git rm --cached *.sh; echo "*.sh" > .gitignore', 'true'],
  ['after it has deleted the attributes', 'true', 'rm keys/.gitattributes'],
])("the task's own commit is encrypted %s", async ([, byUser, byTask], { world }) => {
  const { sh, make, objects } = encrypted(world);
  sh(byUser);
  await make(`${byTask}; echo secret task >> keys/a.key; git commit -am Task`);
  expect(objects()).toContain('frperg gnfx');
  expect(objects()).not.toContain('secret');
});

test("a filter that fails stops the task's commit, and another repository of its own has no filter", async ({
  world,
}) => {
  const { make, objects } = encrypted(world);
  await make(`git init own; cd own; test -z "$(git config filter.x.clean)"`);
  const commit = `rm ${world.cwd}/encrypt.sh; echo secret task >> keys/a.key; git commit -am Task`;
  await expect(make(commit)).rejects.toThrow("clean filter 'x' failed");
  expect(objects()).not.toContain('secret');
});

test("a subtask's files stay encrypted, though its parent has deleted the attributes", async ({ world }) => {
  const { make, diff, objects } = encrypted(world);
  const parent = await make('rm keys/.gitattributes; echo secret parent >> keys/a.key');
  const child = await make('echo secret child >> keys/a.key', { cwd: parent.path });
  expect((await diff(child)).diff).toContain(' secret parent\n+secret child\n');
  expect(objects()).not.toContain('secret');
});

test('a task gets the filter that the user has set up since the task that it comes after', async ({ world }) => {
  world.repository({ a: '1' });
  const first = await tools(world).make('echo 2 > a');
  const { make, diff, objects } = encrypted(world);
  const second = await make('echo secret task >> keys/a.key', { inherit: [first] });
  expect((await diff(second)).diff).toContain(' secret six\n+secret task\n');
  expect(objects()).not.toContain('secret');
});
