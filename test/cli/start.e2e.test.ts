import { expect } from 'vitest';
import { run } from '../support/installed.ts';
import { test } from '../support/test.ts';
import { ROOT } from '../support/world.ts';

test('npm start -- ARGS is errand ARGS in the folder where it was typed', async ({ world }) => {
  world.write('tasks.json', '[\n{"gaol": "x"}]');
  const args = ['--prefix', ROOT, 'start', '--silent', '--', 'delegate', '--tasks', 'tasks.json', '--json'];
  const { code, stdout } = await run('npm', ['--no-update-notifier', ...args], world).catch((failure) => failure);
  expect([code, JSON.parse(stdout).error.message]).toEqual([2, expect.stringMatching(/tasks\.json, line 2.*"goal"/)]);
});
