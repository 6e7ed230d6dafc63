import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { ROOT } from './world.ts';

export const run = promisify(execFile);

/** Runs npm with this machine's registry settings, but without the flags of the npm that runs the tests. */
export function npm(args, cwd, more = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_config_(global_|local_)?prefix|npm_(?!config_).*|INIT_CWD)$/.test(name),
  );
  return run('npm', ['--no-audit', '--no-fund', ...args], { cwd, env: { ...Object.fromEntries(inherited), ...more } });
}

export async function pack(destination) {
  const { stdout } = await npm(['pack', '--json', '--pack-destination', destination], ROOT);
  const [{ filename, files }] = JSON.parse(stdout);
  return { tarball: join(destination, filename), files: files.map(({ path }) => path) };
}

/** Runs a batch with the `errand` in `bin`. It uses both native packages: SQLite and ripgrep. */
export async function expectWorkingInstall(bin, { world, model }) {
  await model({
    Write: [{ tool: 'write_file', args: { path: 'out.txt', content: 'written' } }, 'Done.'],
    Search: [{ tool: 'search_files', args: { pattern: 'needle' } }, ({ results }) => results[0]],
  });
  world.write('hay.txt', 'a needle\n');
  world.write('tasks.yaml', '- goal: Write out.txt\n- goal: Search the folder\n');
  const { stdout } = await run(join(bin, 'errand'), ['delegate', '--tasks', 'tasks.yaml', '--json'], world);
  expect(JSON.parse(stdout).results).toMatchObject([
    { status: 'completed', files_modified: ['out.txt'] },
    { status: 'completed', summary: expect.stringContaining('hay.txt') },
  ]);
}
