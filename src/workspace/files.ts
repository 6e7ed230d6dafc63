import { randomUUID } from 'node:crypto';
import { lstatSync, type PathLike, type Stats } from 'node:fs';
import { rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** Names of folders that tools generate and can generate again. */
export const CACHE_FOLDERS = new Set(
  `node_modules bower_components .pnpm-store .npm .next .nuxt .turbo .parcel-cache .cache __pycache__ .venv venv .tox
  .mypy_cache .pytest_cache .ruff_cache .gradle .m2 .rustup .terraform`.split(/\s+/),
);

const BUILD_FOLDER = /(^|\/)(dist|build|target|coverage|obj|[^/]+\.egg-info)\//;
const BUILD_FILE = /\.(log|pyc|o|so|dylib|node|class|tsbuildinfo|coverage|eslintcache|DS_Store)$/;

/** Like `lstat`, but undefined if the path is missing or cannot be reached. */
export function statOf(path: PathLike): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/**
 * Writes a file atomically, so a crash leaves the old content or the new. A link at `file` is replaced, not followed.
 */
export async function writeWhole(
  file: string,
  content: string | Buffer,
  { durable = false, mode = 0o666 } = {},
): Promise<void> {
  const draft = `${file}.${randomUUID()}`;
  try {
    await writeFile(draft, content, { flag: 'wx', mode, flush: durable });
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

export function isVirtualenv(folder: string): boolean {
  return ['pyvenv.cfg', 'bin/python'].every((part) => statOf(join(folder, part)));
}

/** Whether the folder is a virtualenv or a conda environment. */
export function isPythonPrefix(folder: string): boolean {
  return isVirtualenv(folder) || statOf(join(folder, 'conda-meta')) !== undefined;
}

export function isBuildOutput(file: string): boolean {
  return BUILD_FOLDER.test(file) || BUILD_FILE.test(file);
}

/** Whether the path is a log, a cache or a compiler's by-product, none of which a project needs in order to run. */
export function isByProduct(path: string): boolean {
  return BUILD_FILE.test(path) || /(^|\/)(__pycache__|\.\w+_cache|\.cache|\.idea|\.vscode)(\/|$)/.test(path);
}
