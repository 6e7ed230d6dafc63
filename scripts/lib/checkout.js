// Whether this checkout is installed and built, and a lock for changing that. This file runs before `npm
// install`, so it
// may import only Node's own modules.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const DIST = join(ROOT, 'dist');
/** The file in dist/ that lists the packages which are bundled there. */
export const BUNDLED_PACKAGES = 'bundled-packages.json';

const LOCK = join(ROOT, '.cache/build.lock');
const BUILD_INPUTS = ['src', 'web', 'scripts', 'package.json', 'package-lock.json', 'tsconfig.json'];

/** Whether node_modules holds every package of package-lock.json, at its version. */
export function isInstalled() {
  // npm writes this file last, so the file is missing after an install that was cut short.
  if (!existsSync(join(ROOT, 'node_modules/.package-lock.json'))) return false;
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  return Object.entries(packages).every(([folder, locked]) => {
    if (folder === '') return true;
    const installed = readJson(join(ROOT, folder, 'package.json'));
    return installed ? installed.version === locked.version : locked.optional;
  });
}

/** Whether dist/ was built from the sources as they are now. */
export function isBuilt() {
  return readJson(join(DIST, 'build.json'))?.sources === hashSources();
}

export function hashSources() {
  return hashFiles(ROOT, BUILD_INPUTS);
}

/** A hash of the names and contents of `paths`, and of everything under them. */
export function hashFiles(folder, paths) {
  const hash = createHash('sha256');
  for (const file of paths.flatMap((path) => filesUnder(folder, path))) {
    hash.update(`${file}\0`).update(readFileSync(join(folder, file)));
  }
  return hash.digest('hex').slice(0, 16);
}

export function readJson(file) {
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch {
    return undefined;
  }
}

function filesUnder(folder, path) {
  try {
    return readdirSync(join(folder, path))
      .filter((name) => !name.startsWith('.'))
      .sort()
      .flatMap((name) => filesUnder(folder, join(path, name)));
  } catch (error) {
    if (error.code === 'ENOTDIR') return [path];
    if (error.code === 'ENOENT') return [];
    throw error;
  }
}

/**
 * Runs `work` while no other process installs or builds in this checkout.
 * The lock is a folder that holds one file, named after the holder's pid. A process takes the lock by renaming its own
 * such folder onto it, which succeeds only while the lock is empty.
 */
export async function withBuildLock(work) {
  const claim = `${LOCK}.${process.pid}`;
  mkdirSync(claim, { recursive: true });
  writeFileSync(join(claim, String(process.pid)), '');
  while (!tryLock(claim)) await sleep(100);
  try {
    return await work();
  } finally {
    unlock(process.pid);
  }
}

function tryLock(claim) {
  try {
    renameSync(claim, LOCK);
    return true;
  } catch (error) {
    if (error.code !== 'ENOTEMPTY' && error.code !== 'EEXIST') throw error;
    for (const holder of readdirSync(LOCK)) if (isGone(Number(holder))) unlock(holder);
    return false;
  }
}

function unlock(pid) {
  rmSync(join(LOCK, String(pid)), { force: true });
}

function isGone(pid) {
  try {
    process.kill(pid, 0);
    // This process does not hold the lock yet, so its own pid was left there by an earlier process.
    return pid === process.pid;
  } catch (error) {
    return error.code !== 'EPERM';
  }
}
