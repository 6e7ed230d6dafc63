import { execFileSync } from 'node:child_process';
import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { HIRE } from '../support/agents/bench.ts';
import { test as base } from '../support/test.ts';
import { buildWorld } from '../support/world.ts';
import { CACHE_VARIABLES } from './projects.ts';

const PROGRAMS = 'bwrap npx cc gcc as ld go less diff git-crypt git-lfs'.split(' ');
const output = (command) => execFileSync('sh', ['-c', command], { encoding: 'utf8' }).trim();

/** The programs themselves, since the launchers of pyenv and rustup look for theirs under the real HOME. */
const REAL_PROGRAMS = {
  python3: output('python3 -c "import os, sys; print(os.path.realpath(sys.executable))"'),
  ...Object.fromEntries(
    ['cargo', 'rustc', 'rustdoc'].map((name) => [name, `${output('rustc --print sysroot')}/bin/${name}`]),
  ),
};

export const BUILTIN = { name: 'builtin', setUp: (_world, url) => ({ model: 'scripted', base_url: `${url}/v1` }) };

/** As in the other suites, but the world has the sandbox, the toolchains and the caches of the installed projects. */
export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  world: async ({}, use) => {
    const world = buildWorld({ programs: PROGRAMS, env: CACHE_VARIABLES });
    for (const [name, path] of Object.entries(REAL_PROGRAMS)) symlinkSync(path, join(world.bin, name));
    const missing = PROGRAMS.filter((name) => !existsSync(join(world.bin, name)));
    if (missing.length > 0) throw new Error(`These tests need ${missing.join(', ')} on the PATH.`);
    await use(world);
    await world.destroy();
  },
  ...HIRE,
});

/** What `source bin/activate` does. */
export function activate(world, virtualenv) {
  Object.assign(world.env, { VIRTUAL_ENV: virtualenv, PATH: `${virtualenv}/bin:${world.env.PATH}` });
}
