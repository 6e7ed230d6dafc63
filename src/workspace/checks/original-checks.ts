// Decides, for one changed file, what it must hold for the checks to be as they were.
import { basename, dirname, join, relative } from 'node:path';
import { isCheckFile } from '../../core/checks/layouts.ts';
import { holdsChecks, restorePackageScripts, restorerFor } from '../../core/checks/mixed-files.ts';
import { isByProduct } from '../files.ts';
import { decodeRaw, type RawPath, rawFields } from '../git/capture.ts';
import { ABSENT_MODE, type TreeChange, type TreeEntry } from '../git/trees.ts';
import type { CheckedFolder } from './checked-folder.ts';
import type { Protection } from './protection.ts';

const PLAIN_FILE = /^100/;

/** Gives `after` itself if the change is to no part of the checks. */
export async function withChecksAsTheyWere(
  folder: CheckedFolder,
  change: TreeChange,
  { otherScripts }: Protection,
  base: string,
): Promise<TreeEntry> {
  const { before, after } = change;
  const path = decodeRaw(change.path);
  if (before.mode === ABSENT_MODE && isByProduct(path)) return after;
  // The task's own folder may be the folder of tests. The names of those above it say nothing about its files.
  if (
    isCheckFile(join(basename(folder.subfolder), relative(folder.subfolder, path))) ||
    otherScripts.files.includes(path)
  )
    return before;
  if (before.mode === ABSENT_MODE && (await hidesGoPackage(folder, path, base))) return before;
  const restore = restorerFor(path);
  if (!restore) return after;
  if (after.mode === ABSENT_MODE)
    return !isRust(path) && holdsChecks(path, await textOf(folder, before)) ? before : after;
  const scripts = otherScripts.packageScripts.get(path);
  return withText(folder, change, (old, now) => restore(old, scripts ? restorePackageScripts(old, now, scripts) : now));
}

/** The deletion that belongs to each Rust file that the task has moved, by the file's new path. */
export async function movedRustFiles({ git }: CheckedFolder, base: string, tree: string, changes: TreeChange[]) {
  const moves = new Map<RawPath, TreeChange>();
  const deleted = changes.filter(({ path, after }) => isRust(path) && after.mode === ABSENT_MODE);
  if (deleted.length === 0) return moves;
  const options = ['-z', '-r', '-M', '--name-status', '--diff-filter=R'];
  const fields = await rawFields(git, ['diff-tree', ...options, base, tree, '--', '*.rs']);
  for (let at = 0; at < fields.length; at += 3) {
    const deletion = deleted.find(({ path }) => path === fields[at + 1]);
    if (deletion) moves.set(fields[at + 2] ?? '', deletion);
  }
  return moves;
}

/** Putting such a file back would not make its tests run, since no module names it any longer. */
export async function deletedRustTests(folder: CheckedFolder, changes: TreeChange[], moves: Map<RawPath, TreeChange>) {
  const moved = new Set(moves.values());
  const files: string[] = [];
  for (const change of changes.filter(({ path, after }) => isRust(path) && after.mode === ABSENT_MODE)) {
    const path = decodeRaw(change.path);
    if (moved.has(change) || isCheckFile(path)) continue;
    if (holdsChecks(path, await textOf(folder, change.before))) files.push(path);
  }
  return files;
}

function isRust(path: string): boolean {
  return path.endsWith('.rs');
}

/** `go test ./...` passes over a folder that has a go.mod of its own. */
async function hidesGoPackage({ git }: CheckedFolder, path: string, base: string): Promise<boolean> {
  if (!path.endsWith('/go.mod')) return false;
  const files = await git.fields(['ls-tree', '-z', '-r', '--name-only', base, '--', `:(literal)${dirname(path)}`]);
  return files.some((file) => file.endsWith('_test.go'));
}

/** Stores the text that `restore` makes of a file's two versions. Gives `after` itself if that text is no different. */
export async function withText(
  folder: Pick<CheckedFolder, 'git'>,
  { before, after }: TreeChange,
  restore: (before: string, after: string) => string,
): Promise<TreeEntry> {
  if (!PLAIN_FILE.test(after.mode)) return before;
  const [old, now] = await Promise.all([textOf(folder, before), textOf(folder, after)]);
  const text = restore(old, now);
  if (text === now) return after;
  if (text === old) return before;
  return { mode: after.mode, id: await folder.git.text(['hash-object', '-w', '--stdin'], { input: text }) };
}

async function textOf({ git }: Pick<CheckedFolder, 'git'>, { mode, id }: TreeEntry): Promise<string> {
  return PLAIN_FILE.test(mode) ? (await git.run(['cat-file', 'blob', id])).stdout.toString() : '';
}
