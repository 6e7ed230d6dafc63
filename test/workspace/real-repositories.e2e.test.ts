import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { gate } from '../support/gate.ts';
import { write } from '../support/steps.ts';
import { test } from '../support/test.ts';
import { shellOf } from '../workspace/shell.ts';

const json = async (world, ...args) => (await world.errand([...args, '--json'])).json;
const first = async (world, ...args) => (await json(world, ...args)).results[0];
const delegate = (world, ...flags) =>
  first(world, 'delegate', 'Do the job', '--worktree', '--sandbox', 'off', ...flags);
const IDENTITY = 'git -c user.name=task -c user.email=task@example.com';

test('a check that misses something names the setting, and a resume with that setting passes', async ({
  world,
  model,
}) => {
  world.repository({ '.gitignore': 'node_modules/\n.env', 'check.js': "require('x'); fs.readFileSync('.env')" });
  world.write('node_modules/x/index.js', 'globalThis.fs = require("fs")');
  world.write('.env', '');
  const server = await model([write('a', '1'), write('node_modules/x/other.js', ''), 'Done.']);

  const failed = await delegate(world, '--verify', `cd ${world.cwd} && node check.js`, '--verify-rounds', '0');
  expect(failed).toMatchObject({ exit_reason: 'verify_failed', files_modified: ['a'] });
  expect(failed.warnings).toEqual([
    expect.stringContaining('its check names your checkout'),
    expect.stringMatching(/lacks \.env.*worktree_include/),
    expect.stringContaining('no merge brings: node_modules/x/other.js'),
  ]);
  expect(server.requests[0].system).toMatch(/own copy of node_modules.*lacks these.*: \.env\./);
  expect(failed.worktree.path).toBe(join(world.home, 'errand-worktrees', failed.task_id));

  const resumed = await first(world, 'resume', failed.task_id, '--worktree-include', '.env');
  expect(resumed).toMatchObject({ status: 'completed', worktree: failed.worktree });
  expect((await world.errand(['merge', failed.task_id])).stdout).toMatch(/^\w+ merged onto main: a\n$/);
});

test('the flags choose what a worktree holds and where it is, and a resume keeps them', async ({ world, model }) => {
  world.repository({ '.gitignore': 'node_modules\nmade' });
  world.write('node_modules/x', '');
  await model('Done.');
  const flags = ['--worktree-dependencies', 'none', '--worktree-setup', 'pwd > made', '--worktree-root', '../trees'];
  const ended = await delegate(world, ...flags, '--verify', 'cat made; ls node_modules', '--verify-rounds', '0');
  const resumed = await first(world, 'resume', ended.task_id);

  for (const { task_id, verify, warnings } of [ended, resumed]) {
    expect(verify).toMatchObject({ passed: false, output: expect.stringContaining(`${world.root}/trees/${task_id}`) });
    expect(warnings).toEqual([expect.stringMatching(/lacks node_modules\/.*worktree_dependencies/)]);
  }
});

test('a conflict gives its hunks and a command, which gets it resolved', async ({ world, model }) => {
  world.repository({ a: 'old\n' });
  const resolve = ({ lastPrompt }) => ({
    shell: `${IDENTITY} commit -am Task; ${IDENTITY} ${/merge \w+/.exec(lastPrompt)}; echo both > a; ${IDENTITY} commit -am Both`,
  });
  await model([write('a', 'task\n'), 'Done.', resolve, 'Resolved.']);
  const { task_id } = await delegate(world);
  world.write('a', 'mine\n');

  const { code, stdout } = await world.errand(['merge', task_id]);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/conflict: a\n\na:1\n<<<<<<< yours\nmine\n.*task\n/s)]);
  const [, id, message] = /^Next: errand resume (\w+) "(.*)"$/m.exec(stdout);
  await world.errand(['resume', id, message]);
  expect([(await first(world, 'merge', task_id)).state, world.read('a')]).toEqual(['merged', 'both\n']);
});

test('a task in one package may write its whole worktree, and no other', async ({ world, model }) => {
  world.repository({ 'packages/a/x': '', 'packages/b/x': '' });
  const other = world.write(join(world.home, 'errand-worktrees/0123456789abcdef/x'), 'private');
  const read = { tool: 'read_file', args: { path: other } };
  await model([write('../b/x', '1'), { shell: 'touch ../b/y' }, read, write(join(world.cwd, 'x'), ''), 'Done.']);
  const outcome = await delegate(world, '--cwd', 'packages/a');
  expect(outcome.files_modified).toEqual(['../b/x', '../b/y']);
  expect(outcome.denied).toEqual([
    expect.stringContaining("another task's worktree"),
    expect.stringContaining('outside'),
  ]);
});

test("with no sandbox, a task that moves the user's checkout is reported, and the user's own moves are not", async ({
  world,
  model,
}) => {
  world.repository();
  const pause = gate({ shell: 'true' });
  await model({
    Honest: [{ shell: 'true' }, pause, 'Done.'],
    Stray: [{ shell: `cd ${world.cwd} && git checkout -b other && ${IDENTITY} commit --allow-empty -m Oops` }, 'Done.'],
  });
  const honest = first(world, 'delegate', 'Honest', '--worktree', '--sandbox', 'off');
  await pause.reached;
  shellOf(world)('sleep 0.1; git commit --allow-empty -m Mine; sleep 0.1');
  pause.open();
  expect((await honest).warnings).toEqual([]);

  const { warnings } = await first(world, 'delegate', 'Stray', '--worktree', '--sandbox', 'off');
  expect(warnings).toEqual([expect.stringMatching(/your checkout .* moved .*commit: Oops.* on the branch other/)]);
});

test('making a worktree shows its step, counts as alive, and leaves nothing when stopped', async ({ world, model }) => {
  world.repository({ '.gitattributes': 'slow filter=slow', slow: '1' });
  world.git(['config', 'filter.slow.smudge', 'exec sleep 100']);
  const server = await model('Done.');
  const { task_id } = await delegate(world, '--detach', '--startup', '1s', '--inactivity', '1s');
  const waiter = world.start(['wait', task_id]);
  await expect.poll(() => waiter.output.stderr).toContain('worktree: checking out the files');
  const runningMs = async () => Date.now() - (await json(world, 'ps')).tasks[0].started_at;
  await expect.poll(runningMs).toBeGreaterThan(2500);

  await world.errand(['stop', task_id]);
  await waiter.done;
  expect(await first(world, 'show', task_id)).toMatchObject({ exit_reason: 'stopped', warnings: [] });
  expect([readdirSync(join(world.home, 'errand-worktrees')), server.requests]).toEqual([[], []]);
  expect(world.git(['for-each-ref', '--format=%(refname)'])).toBe('refs/heads/main\n');
});
