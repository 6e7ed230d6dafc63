import { expect } from 'vitest';
import { commitSetup } from '../../src/workspace/worktree/index.ts';
import { test } from '../support/test.ts';
import { merged, tools } from './tools.ts';

const text = (middle) => `1\n2\n${middle}\n4\n5\n`;
const put = (middle) => `printf '${text(middle)}' > a`;

/** The user and the task have changed one line. The user also has uncommitted work, from before the task. */
async function conflicting(world, { commits }) {
  world.repository({ a: text('3'), draft: 'old\n', later: 'old\n' });
  const kit = tools(world);
  kit.sh('echo uncommitted > draft');
  const worktree = await kit.make(`${put('task')}; echo 1 > own`);
  kit.sh(`${put('mine')}; echo new > later; ${commits ? 'git commit -m Mine a later' : ''}`);
  const conflict = await kit.merge(worktree);
  expect(conflict).toMatchObject({ state: 'conflict', files: ['a'] });
  return { ...kit, worktree, conflict };
}

test('a conflict shows its lines, and says what a file without lines is about', async ({ world }) => {
  world.repository({ 'é.txt': text('3'), gone: '1', image: '\0a' });
  const { sh, make, merge } = tools(world);
  const worktree = await make(`printf '${text('tâche')}' > é.txt; rm gone; printf '\\0b' > image`);
  sh(`printf '0\\n${text('mine')}' > é.txt; echo 2 > gone; printf '\\0c' > image`);
  expect((await merge(worktree)).hunks).toBe(`gone: the task deleted or replaced it, and you have changed it

image: you and the task both changed it, and it cannot be merged line by line

é.txt:4
<<<<<<< yours
mine
||||||| before
3
=======
tâche
>>>>>>> the task's
`);
});

const REBASE = 'git rebase ONTO || { RESOLVE; git add a; GIT_EDITOR=true git rebase --continue; }';
const MERGE = 'git merge ONTO || { RESOLVE; git commit -am Merge; }';

test.for([
  ['a rebase on the branch', true, REBASE.replace('ONTO', 'main')],
  ['a rebase that drops the uncommitted work', true, REBASE.replace('ONTO', '--onto main HEAD~')],
  ['a merge of the branch', true, MERGE.replace('ONTO', 'main')],
  ['starting over from the branch', true, 'git reset --hard main; echo 1 > own; RESOLVE'],
  ['the merge that errand asks for', true, MERGE],
  ['that merge, of uncommitted lines', false, MERGE],
  ['a rebase on uncommitted lines', false, REBASE],
])('is over after %s', async ([, commits, how], { world }) => {
  const { sh, merge, diff, worktree, conflict } = await conflicting(world, { commits });
  const [, commit] = /git merge (\w+)/.exec(conflict.request);
  sh(`git add -A; git commit -m Task; ${how.replace('ONTO', commit).replace('RESOLVE', put('both'))}`, worktree.path);
  // What the task has only taken in is not its work, so it cannot bring back what the user has since changed.
  sh('echo newest > later');

  expect((await diff(worktree)).files).toEqual(['a', 'own']);
  expect(await merge(worktree)).toEqual(merged('a', 'own'));
  expect(sh('cat a draft later')).toBe(`${text('both')}uncommitted\nnewest\n`);
});

test.for([
  ["the user takes the task's line", 'checkout', 'task'],
  ['the user keeps both lines', 'checkout', 'mine\ntask'],
  ['the task keeps both lines', 'worktree', 'task\nmine'],
])('is over once %s', async ([, side, middle], { world }) => {
  const { sh, merge, worktree } = await conflicting(world, { commits: true });
  sh(put(middle), side === 'worktree' ? worktree.path : world.cwd);
  expect([(await merge(worktree)).state, world.read('a'), world.read('own')]).toEqual(['merged', text(middle), '1\n']);
});

test.for([
  ['nothing', 'true'],
  ['another line that leaves out the user’s', put('mine too')],
  ['a rebase that is left half done', 'git add -A; git commit -m Task; git rebase main || true'],
])('is not over after %s', async ([, command], { world }) => {
  const { sh, merge, worktree } = await conflicting(world, { commits: true });
  sh(command, worktree.path);
  expect(await merge(worktree)).toMatchObject({ state: 'conflict', hunks: expect.stringContaining('mine\n') });
  expect(world.read('a')).toBe(text('mine'));
});

test.for(['git reset --hard main', 'git switch -c fresh main', 'git reset --soft main; git commit -m Squashed'])(
  "the user's uncommitted work survives a task that runs %s",
  async (command, { world }) => {
    world.repository({ a: '1\n' });
    const { sh, make, merge } = tools(world);
    sh('echo mine >> a; echo mine > new');
    expect(await merge(await make(`${command}; echo 1 > own`))).toEqual(merged('own'));
    expect(sh('cat a new')).toBe('1\nmine\nmine\n');
  },
);

test("work that the task amends into errand's own commit is still its work", async ({ world }) => {
  world.repository({ a: '1\n' });
  const { sh, make, merge } = tools(world);
  sh('echo mine >> a');
  const worktree = await make('echo 1 > own; git add own; git commit --amend --no-edit');
  sh('git checkout a');
  expect([await merge(worktree), world.read('a')]).toEqual([merged('own'), '1\n']);
});

test('a conflict in inherited work leads to the task whose work it is', async ({ world }) => {
  world.repository({ a: '1' });
  const { sh, make, merge } = tools(world);
  const first = await make('echo 2 > a');
  const second = await make('echo 1 > b', { inherit: [first] });
  sh('echo mine > a');
  expect((await merge(second)).next).toBe(`errand merge ${first.branch.slice(-8)}`);
});

test("the user's uncommitted work survives a rebase that skips it and keeps what set the worktree up", async ({
  world,
}) => {
  world.repository({ a: '0\n', b: '0\n', lock: '0\n' });
  const { sh, make, merge } = tools(world);
  sh('echo draft > a; echo mine >> b; echo mine > notes');
  const worktree = await commitSetup(await make('echo installed > lock'), world.env);
  sh('echo final > a; git commit -m Mine a');
  sh('echo 1 > own; git add own; git commit -m Task; git rebase main || git rebase --skip', worktree.path);

  expect(await merge(worktree)).toEqual(merged('own'));
  expect(sh('cat a b notes lock')).toBe('final\n0\nmine\nmine\n0\n');
});

test.for([
  ['git switch -c fix HEAD~', ['own']],
  ['git checkout HEAD~', ['own']],
  ['git reset --hard HEAD~', ['newest', 'own']],
])("only a reset of its own branch undoes the user's last commit: %s", async ([command, files], { world }) => {
  world.repository({ a: '1' });
  const { sh, make, merge } = tools(world);
  sh('echo 1 > newest; git add newest; git commit -m Newest');
  expect(await merge(await make(`${command}; echo 1 > own`))).toEqual(merged(...files));
});

test.for([
  ['moved a line', 'log\nvalidate\nsave', 'log\nsave(y)\nvalidate(y)'],
  ['added a line twice', 'log\nlog', 'log\nsave(y)'],
])('is not over if the user has %s, and the task has not', async ([, mine, edited], { world }) => {
  world.repository({ a: text('save\nvalidate') });
  const { sh, make, merge } = tools(world);
  const worktree = await make(put('log\nsave(x)\nvalidate(x)'));
  sh(put(mine));
  await merge(worktree);
  sh(put(edited), worktree.path);
  expect([(await merge(worktree)).state, world.read('a')]).toEqual(['conflict', text(mine)]);
});
