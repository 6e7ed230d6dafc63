import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const DIST = join(ROOT, 'dist');

const BUILD_INPUTS = ['src', 'web', 'scripts', 'package.json', 'package-lock.json', 'tsconfig.json'];

/** Whether node_modules holds every package of the lock, at its version. */
export function isInstalled() {
  // npm writes this file last, so an install that was cut short has none.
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
