import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { expectWorkingInstall, npm, pack, run } from '../support/installed.ts';
import { test } from '../support/test.ts';
import { ROOT } from '../support/world.ts';

/** What a clone would hold if the checkout were committed as it is. */
async function freshClone(world) {
  const clone = join(world.root, 'errand');
  const { stdout } = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  for (const file of stdout.split('\0').filter((file) => file && existsSync(join(ROOT, file)))) {
    cpSync(join(ROOT, file), join(clone, file));
  }
  return world.repository({}, clone);
}

async function installGlobally(args, cwd, world) {
  const prefix = join(world.root, 'prefix');
  await npm(['install', '--global', ...args], cwd, { npm_config_prefix: prefix });
  return join(prefix, 'bin');
}

test("from npm pack's file", async ({ world, model }) => {
  const { tarball, files } = await pack(world.root);
  const notices = ['LICENSE', 'dist/THIRD-PARTY-NOTICES.txt', 'dist/bundled-packages.json'];
  expect(files).toEqual(expect.arrayContaining([...notices, 'dist/index.d.ts']));
  expect(files.filter((file) => /^(src|test|scripts)\//.test(file))).toEqual([]);
  await expectWorkingInstall(await installGlobally([tarball], world.root, world), { world, model });

  const library = { cwd: join(world.root, 'prefix/lib'), env: world.env };
  const script = "import('errand').then(({ createErrand }) => console.log(typeof createErrand))";
  expect((await run(process.execPath, ['-e', script], library)).stdout).toBe('function\n');
});

test('from a git URL', async ({ world, model }) => {
  const url = `git+file://${await freshClone(world)}`;
  await expectWorkingInstall(await installGlobally(['--install-links', url], world.root, world), { world, model });
});

test('from a fresh clone', async ({ world, model }) => {
  await expectWorkingInstall(await installGlobally(['.'], await freshClone(world), world), { world, model });
});
