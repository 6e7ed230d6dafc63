import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from '../support/test.ts';
import { ROOT } from '../support/world.ts';

function withTemporaryFolder(world) {
  const folder = join(world.root, 'tmp');
  mkdirSync(folder);
  world.env.TMPDIR = folder;
  return folder;
}

function worktreesIn(temporary) {
  const roots = readdirSync(temporary).map((name) => join(temporary, name, 'worktrees'));
  return roots.filter(existsSync).flatMap((root) => readdirSync(root));
}

test("bare npm start lands real work, with none of the user's settings, and leaves nothing", async ({
  world,
  model,
}) => {
  const temporary = withTemporaryFolder(world);
  const usersModel = await model('The demo must never call this.');
  // No commit can be made with these settings: there is no identity, and signing fails.
  const gitSettings = '[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n[gpg]\nprogram = false\n';
  world.write(join(world.home, '.gitconfig'), gitSettings);
  const { code, stdout, stderr } = await world.errand([], { cli: join(ROOT, 'scripts/start.js') });

  expect(stderr).toContain("Only the model's choices are scripted");
  expect(stdout).toMatch(/✓ Rename dollars\(\) to formatPrice\(\) +check passed/);
  expect(stdout).toMatch(/✓ Write the order email +fixed/);
  expect(stdout).toMatch(/! Draft the release notes +timeout \(inactivity\)/);
  expect(stdout).toContain('- Payments: api.mjs says: The amount is a whole number of cents.');
  expect(stdout).toMatch(/\$ errand inbox\nQuestions \(1\)\n.*\n +What should gift wrap cost\?[\s\S]*Unmerged \(3\)/);
  expect(stdout).toContain('✓ completed · fixed  Charge for gift wrap');
  expect(stdout).toMatch(/landed: Write the order email.*\n +Its agent resolved a failure/);
  expect(stdout.split('$ git log')[1].match(/(?<=^[\da-f]{7,} ).+/gm)).toEqual([
    'Fix the cart total',
    'Charge for gift wrap',
    'Write the order email',
    'Rename dollars() to formatPrice()',
  ]);
  expect(stdout).toContain('errand delegate --agent claude');
  expect(code).toBe(0);
  expect([usersModel.requests, readdirSync(temporary), readdirSync(world.cwd)].flat()).toEqual([]);
  expect(readdirSync(world.home)).toEqual(['.gitconfig']);
}, 240_000);

test("Ctrl-C stops the demo and cleans up, and --json has the tasks' outcomes with the lead last", async ({
  world,
}) => {
  const temporary = withTemporaryFolder(world);
  const demo = world.start(['demo', '--json']);
  // This folder appears once the lead is at work.
  await expect.poll(() => worktreesIn(temporary).some((name) => name.endsWith('-subagents'))).toBe(true);
  demo.child.kill('SIGINT');

  const { code, json } = await demo.done;
  expect(json.titles[json.results.at(-1).task_id]).toBe('Get the shop ready for release');
  expect(json.results.at(-1).exit_reason).toBe('stopped');
  expect([code, readdirSync(temporary)]).toEqual([130, []]);
});

test('a closed pipe stops the demo and cleans up', async ({ world }) => {
  const temporary = withTemporaryFolder(world);
  const demo = world.start(['demo']);
  demo.child.stdout.destroy();
  expect([(await demo.done).code, readdirSync(temporary)]).toEqual([130, []]);
});
