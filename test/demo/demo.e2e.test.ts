import { mkdirSync, readdirSync } from 'node:fs';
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

test("bare npm start tours real work, with none of the user's settings, and leaves nothing", async ({
  world,
  model,
}) => {
  const temporary = withTemporaryFolder(world);
  const usersModel = await model('The demo must never call this.');
  const { code, stdout, stderr } = await world.errand([], { cli: join(ROOT, 'scripts/start.js') });

  expect(stderr).toContain("Only the model's choices are scripted");
  expect(stdout).toMatch(/✓ completed {2}Fix the failing test[^✓]*Modified: {2}cart\.mjs[^✓]*Verify: +passed/);
  expect(stdout).toContain('! timeout (inactivity)  Draft the release notes');
  expect(stdout).toContain(
    [
      '  - Test: total() ignored the quantity. Now: 1 test passed.',
      '  - Docs: Orders of $50 or more ship free. Anything may be returned within 30 days.',
      '  - Release notes: not done (timeout).',
      '  - Payments: api.mjs says: The amount is a whole number of cents.',
    ].join('\n'),
  );
  expect(stdout).toContain('errand delegate --agent claude');
  expect(code).toBe(0);
  expect([usersModel.requests, readdirSync(temporary), readdirSync(world.home), readdirSync(world.cwd)].flat()).toEqual(
    [],
  );
});

test('Ctrl-C stops the demo and cleans up', async ({ world }) => {
  const temporary = withTemporaryFolder(world);
  const demo = world.start(['demo']);
  await expect.poll(() => demo.output.stderr).toContain('running: Draft the release notes');
  demo.child.kill('SIGINT');

  const { code, stdout } = await demo.done;
  expect(stdout).toContain('interrupted (stopped)  Get the shop ready');
  expect([code, readdirSync(temporary)]).toEqual([130, []]);
});
