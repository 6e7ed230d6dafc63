import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../support/world.ts';

/** Every commit that users may have installed, oldest first. Each release adds its commit here. */
export const RELEASED_COMMITS = [
  '3efe0b53b853993d08359857d8527ab6814a9d60',
  '2410ffcfd55526a5c36cfa3af3b02c0ec4027d19',
];

/** The package folder of a released commit, once `buildRelease` has run. */
export const releaseFolder = (commit: string) => join(ROOT, '.cache/releases', commit);

/** Vitest runs this before the suite, so that no test's timeout has to cover an install. */
export default function buildReleases() {
  for (const commit of RELEASED_COMMITS) buildRelease(commit);
}

/** Takes a commit from git's history, and installs and builds it with its own scripts and its own lock file. */
export function buildRelease(commit: string) {
  const folder = releaseFolder(commit);
  const stamp = `${folder}.built`;
  if (existsSync(stamp) && existsSync(folder)) return;
  if (spawnSync('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: ROOT }).status !== 0) {
    throw new Error(
      `The released commit ${commit} is not in this repository's history. In a shallow clone, run: git fetch --unshallow`,
    );
  }
  console.error(`Building the released commit ${commit} in .cache/releases`);
  for (const path of [stamp, folder]) rmSync(path, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const archive = execFileSync('git', ['archive', commit], { cwd: ROOT, maxBuffer: Number.POSITIVE_INFINITY });
  execFileSync('tar', ['-x'], { cwd: folder, input: archive });
  execFileSync(process.execPath, ['scripts/ready.js'], { cwd: folder, stdio: ['ignore', 'inherit', 'inherit'] });
  writeFileSync(stamp, '');
}
