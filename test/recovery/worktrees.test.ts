import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { signalProcess } from '../../src/processes/identity.ts';
import { lines } from '../support/inspect.ts';
import { write } from '../support/steps.ts';
import { test } from '../support/test.ts';
import { shellOf } from '../workspace/shell.ts';
import { allQuiet, detach, killRunner, outcomes, runnerOf } from './support.ts';

const worktreesOf = (world) => readdirSync(join(world.home, 'errand-worktrees'));
const refsOf = (world) => world.git(['for-each-ref', '--format=%(refname)']);

/** Starts a task whose checkout hangs half way, until the file that this gives is removed. */
async function startHanging(world, model) {
  const [hold, log] = [world.write('../hold', ''), join(world.root, 'log')];
  world.repository({ '.gitattributes': 'm filter=slow', a: '1', m: '1', z: '1' });
  world.git(['config', 'filter.slow.smudge', `echo >> ${log} ran; test -e ${hold} && sleep 100; cat`]);
  await model([write('new', '1'), 'Done.']);
  const { tasks } = await detach(world, { goal: 'Work', worktree: true, verify: 'cat a m z' });
  await expect.poll(() => lines(world, log)).toHaveLength(1);
  rmSync(hold);
  return tasks[0];
}

test('a runner that is killed while it makes a worktree is followed by one that makes it whole', async ({
  world,
  model,
}) => {
  const id = await startHanging(world, model);
  await killRunner(world, id);
  expect(await outcomes(world, id)).toMatchObject([{ status: 'completed', files_modified: ['new'] }]);
  await allQuiet(world);
  expect((await world.errand(['merge', id, '--json'])).json.results).toMatchObject([{ files: ['new'] }]);
  expect([worktreesOf(world), refsOf(world)]).toEqual([[], 'refs/heads/main\n']);
});

test.for([
  ['gc', () => ['gc']],
  ['a resume', (id) => ['resume', id, '--verify', 'rm new']],
])('half a worktree whose runner is lost for good is removed by %s', async ([, command], { world, model }) => {
  const id = await startHanging(world, model);
  const { runner, keeper } = await runnerOf(world, id);
  for (const each of [keeper, runner]) signalProcess(each, 'SIGKILL');
  expect(await outcomes(world, id)).toMatchObject([{ exit_reason: 'runner_lost' }]);
  expect((await world.errand(command(id))).code).toBe(0);
  expect([worktreesOf(world), refsOf(world)]).toEqual([[], 'refs/heads/main\n']);
});

const mine = (name) => `mine ${name}\n2\n3\n4\n`;
const whole = (name) => `${mine(name)}task\n`;

/** Merges a task that changed the files a, b and c, and sends `signal` just before the rename onto `target`. */
async function interruptMerge(world, model, signal, target) {
  const names = ['a', 'b', 'c'];
  world.repository(Object.fromEntries(names.map((name) => [name, '1\n2\n3\n4\n'])));
  await model([{ shell: 'echo task | tee -a a b c' }, 'Done.']);
  const [{ task_id }] = (await world.errand(['delegate', 'Work', '--worktree', '--json'])).json.results;
  for (const name of names) world.write(name, mine(name));
  const trap = world.write(
    '../trap.cjs',
    `const fs = require('fs'), { renameSync } = fs;
    fs.renameSync = (from, to) => {
      const isTarget = String(to).endsWith('${target}');
      if (isTarget && !'${target}'.endsWith('.merged')) process.kill(process.pid, '${signal}');
      renameSync(from, to);
      if (isTarget) process.kill(process.pid, '${signal}');
    };`,
  );
  const merge = await world.errand(['merge', task_id], { env: { NODE_OPTIONS: `--require ${trap}` } });
  return { task_id, merge, files: () => names.map(world.read), names };
}

test('a merge that is killed half way is undone by the next command, which says so', async ({ world, model }) => {
  const { task_id, files, names } = await interruptMerge(world, model, 'SIGKILL', '/work/b');
  expect(files()).toEqual([whole('a'), mine('b'), mine('c')]);
  shellOf(world)('echo later >> c');

  expect((await world.errand(['project', 'list'])).stderr).toMatch(/was interrupted\. errand has undone it/);
  expect(files()).toEqual([mine('a'), mine('b'), `${mine('c')}later\n`]);
  world.write('c', mine('c'));
  expect(await world.errand(['merge', task_id])).toMatchObject({ code: 0, stderr: '' });
  expect(files()).toEqual(names.map(whole));
});

test('it is finished instead if the user has edited a file that was merged', async ({ world, model }) => {
  const { files } = await interruptMerge(world, model, 'SIGKILL', '/work/b');
  for (const name of ['a', 'c']) world.write(name, world.read(name).replace('mine', 'later'));
  expect((await world.errand(['ps'])).stderr).toContain('errand has finished it');
  expect(files()).toEqual([whole('a').replace('mine', 'later'), whole('b'), whole('c').replace('mine', 'later')]);
  expect(worktreesOf(world)).toEqual([]);
});

test.for([
  ['SIGKILL', '.merged', null],
  ['SIGINT', '/work/b', 130],
])('after %s at %s, all of it is merged', async ([signal, target, code], { world, model }) => {
  const { merge, files, names } = await interruptMerge(world, model, signal, target);
  expect([merge.code, files()]).toEqual([code, names.map(whole)]);
  expect((await world.errand(['ps'])).stderr).toContain('errand has finished it');
  expect([worktreesOf(world), refsOf(world), world.git(['status', '-s'])]).toEqual([
    [],
    'refs/heads/main\n',
    ' M a\n M b\n M c\n',
  ]);
  expect(readdirSync(join(world.cwd, '.git')).filter((name) => name.startsWith('errand'))).toEqual([]);
});
