import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { write } from '../support/steps.ts';
import { tools } from '../workspace/tools.ts';
import { succeeding, test } from './support.ts';

const delegate = async (world, goal, ...flags) =>
  (await world.errand(['delegate', goal, '--json', ...flags])).json.results[0];

test.for([
  'git checkout -b other && git commit --allow-empty -m Mine',
  'git switch old',
  'git commit --allow-empty -m Mine',
  'git reset',
  'git reset --soft old',
  'git reset --hard old',
  'cd - && git commit --allow-empty -m Mine && git update-ref refs/heads/main HEAD',
])("in the user's checkout, this is refused and listed: %s", async (command, { world, model }) => {
  world.repository({ a: '1' });
  const { sh } = tools(world);
  sh('git branch old; echo 2 > a; git commit -am Second; echo 3 > b; git add b');
  const state = () => sh('git symbolic-ref HEAD; git rev-parse HEAD; git status -s; cat a');
  const before = state();
  await model([{ shell: `cd ${world.cwd} && ${command}` }, 'Done.']);

  const outcome = await delegate(world, 'Stray', '--worktree');
  expect([outcome.denied, state()]).toEqual([[expect.stringContaining('access: full')], before]);
});

test('a commit there is still refused after the user has committed meanwhile', async ({ world, model }) => {
  world.repository({ a: '1' });
  const { sh } = tools(world);
  const later = gate({ shell: `cd ${world.cwd}; git commit --allow-empty -m Task; git checkout -b other` });
  await model([{ shell: 'true' }, later, 'Done.']);
  const outcome = delegate(world, 'Stray', '--worktree');
  await later.reached;
  sh('echo 2 > a; git commit -am Mine; sleep 0.1');
  later.open();
  expect(await outcome).toMatchObject({ denied: [expect.anything()], warnings: [] });
  expect(sh('git log -1 --format=%s%d')).toMatch(/^Mine \(HEAD -> main/);
});

test("a task in one package writes its whole worktree, and does all of git's ordinary work", async ({
  task,
  world,
}) => {
  world.repository({ x: '1' }, '../library');
  world.repository({ 'a/x': '1', 'b/x': '1', 'far/x': '1', '.gitignore': 'node_modules' });
  world.write('node_modules/x', '');
  const { sh, make } = tools(world);
  sh('git -c protocol.file.allow=always submodule add ../library lib; git commit -m Add; git sparse-checkout set a b');
  const worktree = await make('', { cwd: join(world.cwd, 'a') });
  sh('echo 2 > a/x; git commit -am Later');
  const ordinary = [
    'echo 2 > ../b/x && touch ../node_modules/y && git commit -am Change',
    'git rebase main && git status | grep "nothing to commit"',
    'git switch -c side && git switch - && git branch -D side',
    'git sparse-checkout add ../far && cat ../far/x',
    'cd ../lib && echo 2 > x && git commit -am Change',
    'git repack -d',
  ];
  const denied = [`touch ${world.cwd}/node_modules/y`, `git -C ${world.cwd}/lib commit --allow-empty -m Change`];
  expect(await succeeding(task({ folder: worktree.folder, worktree }), [...ordinary, ...denied])).toEqual(ordinary);
});

test('worktrees are hidden from other tasks, wherever and whenever they are made', async ({ task, world }) => {
  world.repository({ a: '1' });
  const { make } = tools(world);
  const theirs = world.write('../code/notes', '');
  const [inOwnRoot, beside] = [
    await make('', { root: `${world.root}/trees` }),
    await make('', { root: `${world.root}/code` }),
  ];
  const confined = task();
  const early = await confined.start('read -r path; ls "$path"');
  const usual = await make();
  early.stdin.end(`${usual.path}\n`);
  expect((await early.stdout.toArray()).join('')).toBe('');

  const reads = [usual, inOwnRoot, beside].map(({ path }) => `cat ${path}/a`);
  expect(await succeeding(confined, [...reads, `cat ${theirs}`])).toEqual([`cat ${theirs}`]);
  expect(await succeeding(task({ folder: beside.path, worktree: beside }), reads)).toEqual([reads[2]]);
});

test("a lead reads its subagents' worktrees and no others, and cannot write there", async ({ world, model }) => {
  world.repository({ a: '1' });
  const foreign = await tools(world).make();
  const child = ({ results }) => JSON.parse(results[1]).results[0];
  const inChild = (request, name) => join(child(request).worktree.path, name);
  const { requests } = await model({
    Lead: [
      // The shell, and so its sandbox, starts before the subagent's worktree exists.
      { shell: 'true' },
      { tool: 'delegate_task', args: { worktree: true, goal: 'Child' } },
      (request) => ({ shell: `cd ${inChild(request, '')}; cat b ${foreign.path}/a; git status --short; touch c` }),
      (request) => ({ tool: 'read_file', args: { path: inChild(request, 'b') } }),
      (request) => write(inChild(request, 'b'), 'mine'),
      { tool: 'read_file', args: { path: join(foreign.path, 'a') } },
      'QUESTION: Merge it?',
      (request) => ({ shell: `cat ${inChild(request, 'b')}` }),
      (request) => ({ tool: 'delegate_task', args: child(request).next.arguments }),
      'Done.',
    ],
    Child: [write('b', 'by the child\n'), 'Done.'],
  });
  const [{ task_id }] = (await world.errand(['run', 'Lead', '--json'])).json.results;
  await world.errand(['resume', task_id, 'Yes']);

  const [, , shell, read, written, other, resumed, merge] = requests.at(-1).results;
  expect(shell).toMatch(/by the child\n.*No such file.*\n\?\? b\n.*Read-only file system/);
  for (const text of [read, resumed]) expect(text).toContain('by the child');
  expect(written).toContain("in a subagent's worktree");
  expect(other).toContain("in another task's worktree");
  expect(JSON.parse(merge).results).toMatchObject([{ state: 'merged', files: ['b'] }]);
  expect(world.read('b')).toBe('by the child\n');
  expect(JSON.stringify(requests[0].body)).toContain('until you merge its work');
  expect(readdirSync(dirname(foreign.path)).filter((name) => name.endsWith('-subagents'))).toEqual([]);
});
