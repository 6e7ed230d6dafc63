import { lstatSync, readFileSync, readlinkSync, symlinkSync, unlinkSync, writeFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, relative, resolve } from 'node:path';
import { isPythonPrefix } from '../../files.ts';
import type { PathMapping } from '../records.ts';
import { relocatePath, relocateText } from '../relocate.ts';

// Rewrites the links and paths in the copy of a dependency that lead back to the user's checkout.

/** One file or folder on its way into a worktree. */
export interface Copy {
  /** The user's original. */
  source: string;
  /** Where the copy is while it is being made. */
  draft: string;
  /** Where the finished copy will be. */
  target: string;
}

/** The files in which package managers write absolute paths: launchers, and the hooks of editable installs. */
const FILES_WITH_PATHS = [
  /\/node_modules\/(\.bin\/[^/]+|\.[^/]+\.(json|yaml))$/,
  /\/site-packages\/([^/]+\.(pth|py|egg-link)|[^/]+\.dist-info\/direct_url\.json)$/,
  /\/(pyvenv\.cfg|\.bundle\/config)$/,
];
const PLUG_AND_PLAY = /\/\.pnp\.(c?js|data\.json)$/;
const MAX_SCRIPT_BYTES = 1 << 20;

const YARN_LOCATION = /("packageLocation": ?")([^"]+)/g;
/**
 * Yarn gives a package with peer dependencies a virtual path: a folder, a hash, the number of folders to go up, and the
 * path down from there.
 */
const YARN_VIRTUAL_PATH = /^(.*\/__virtual__\/[^/]+)\/(\d+)\/(.*)$/;

/** Makes the links and launchers in a copy lead to the worktree's files where they led to the user's. */
export async function relocateCopy(copy: Copy, mappings: PathMapping[]): Promise<void> {
  const stats = lstatSync(copy.draft);
  if (stats.isDirectory()) await relocateFolder(copy, mappings);
  else if (stats.isSymbolicLink()) relocateLink(copy, mappings);
  else if (stats.isFile() && holdsPaths(copy.target)) relocateFile(copy, mappings);
}

async function relocateFolder(folder: Copy, mappings: PathMapping[]): Promise<void> {
  const holdsLaunchers = folder.source.endsWith('/bin') && isPythonPrefix(dirname(folder.source));
  const below: Promise<void>[] = [];
  for (const entry of await readdir(folder.draft, { withFileTypes: true })) {
    const { name } = entry;
    const copy = {
      source: `${folder.source}/${name}`,
      draft: `${folder.draft}/${name}`,
      target: `${folder.target}/${name}`,
    };
    if (entry.isDirectory()) below.push(relocateFolder(copy, mappings));
    else if (entry.isSymbolicLink()) relocateLink(copy, mappings);
    else if (entry.isFile() && (holdsLaunchers || holdsPaths(copy.target))) relocateFile(copy, mappings);
  }
  await Promise.all(below);
}

function holdsPaths(path: string): boolean {
  return PLUG_AND_PLAY.test(path) || FILES_WITH_PATHS.some((pattern) => pattern.test(path));
}

/**
 * Repoints a link. A relative link that leaves the checkout would lead nowhere from the worktree, so it becomes
 * absolute.
 */
function relocateLink({ source, draft, target }: Copy, mappings: PathMapping[]): void {
  const written = readlinkSync(draft);
  const wanted = relocatePath(resolve(dirname(source), written), mappings);
  if (resolve(dirname(target), written) === wanted) return;
  const isInCopy = mappings.some(([, to]) => wanted.startsWith(`${to}/`));
  unlinkSync(draft);
  symlinkSync(isInCopy ? relative(dirname(target), wanted) : wanted, draft);
}

function relocateFile(copy: Copy, mappings: PathMapping[]): void {
  const { mode, size } = lstatSync(copy.draft);
  const isPlugAndPlay = PLUG_AND_PLAY.test(copy.target);
  if (size > MAX_SCRIPT_BYTES && !isPlugAndPlay) return;
  const before = readFileSync(copy.draft, 'utf8');
  if (/[\0\ufffd]/.test(before)) return;
  const after = isPlugAndPlay ? relocatePlugAndPlay(before, copy, mappings) : relocateText(before, mappings);
  if (after === before) return;
  // The file is replaced rather than overwritten, because it may be read-only, or a hard link to another file in the
  // copy.
  unlinkSync(copy.draft);
  writeFileSync(copy.draft, withUsableShebang(after, mappings), { mode });
}

/** The kernel cuts a shebang's path at its first space. For such a path this starts Python through sh, as pip does. */
function withUsableShebang(script: string, mappings: PathMapping[]): string {
  if (!mappings.some(([, to]) => to.includes(' ') && script.startsWith(`#!${to}/`))) return script;
  return script.replace(/^#!(.*\/python[\d.]*)(.*)/, `#!/bin/sh\n'''exec' "$1"$2 "$$0" "$$@"\n' '''`);
}

/**
 * Rewrites Yarn's Plug'n'Play map, whose relative paths to Yarn's shared cache would lead elsewhere from a worktree.
 */
function relocatePlugAndPlay(map: string, file: { source: string; target: string }, mappings: PathMapping[]): string {
  const from = dirname(file.source);
  const to = dirname(file.target);
  return map.replace(YARN_LOCATION, (whole, key: string, location: string) => {
    const [, virtual, depth = '0', rest = ''] = YARN_VIRTUAL_PATH.exec(location) ?? [];
    if (virtual === undefined) {
      if (!location.startsWith('../')) return whole;
      return `${key}${relative(to, relocatePath(resolve(from, location), mappings)).replace(/^(?!\.\.)/, './')}/`;
    }
    const start = dirname(dirname(virtual));
    const real = relocatePath(resolve(from, start, '../'.repeat(Number(depth)), rest), mappings);
    const parts = relative(resolve(to, start), real).split('/');
    const down = parts.filter((part) => part !== '..' && part !== '');
    return `${key}${[virtual, parts.filter((part) => part === '..').length, ...down].join('/')}/`;
  });
}
