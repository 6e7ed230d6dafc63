import { join } from 'node:path';
import { expect } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { expectWorkingInstall, npm, pack, run } from '../support/installed.ts';
import { test } from '../support/test.ts';
import { ROOT } from '../support/world.ts';

test("npm pack's file works outside the checkout, with its declared dependencies alone", async ({ world, model }) => {
  const { tarball, files } = await pack(world.root);
  expect(files).toEqual(expect.arrayContaining(['LICENSE', 'dist/index.d.ts', 'dist/THIRD-PARTY-NOTICES.txt']));
  expect(files.filter((file) => /^(src|test|scripts)\//.test(file))).toEqual([]);

  // Linking the checkout's copies needs no network. `npm run test:package` takes them from the registry.
  const dependencies = Object.keys(manifest.dependencies).map((name) => join(ROOT, 'node_modules', name));
  const app = join(world.root, 'app');
  world.write(join(app, 'package.json'), '{}');
  await npm(['install', '--offline', '--ignore-scripts', '--install-links=false', tarball, ...dependencies], app);
  await expectWorkingInstall(join(app, 'node_modules/.bin'), { world, model });

  const script = "import('errand').then(({ createErrand }) => console.log(typeof createErrand))";
  expect((await run(process.execPath, ['-e', script], { cwd: app, env: world.env })).stdout).toBe('function\n');
});

test('npm start -- ARGS is errand ARGS in the folder where it was typed', async ({ world }) => {
  world.write('tasks.json', '[\n{"gaol": "x"}]');
  const args = ['--prefix', ROOT, 'start', '--silent', '--', 'delegate', '--tasks', 'tasks.json', '--json'];
  const { code, stdout } = await run('npm', ['--no-update-notifier', ...args], world).catch((failure) => failure);
  expect([code, JSON.parse(stdout).error.message]).toEqual([2, expect.stringMatching(/tasks\.json, line 2.*"goal"/)]);
});
