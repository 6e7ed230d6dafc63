// Compares a task's files with those that it started from, and makes trees in which its checks are as they were.
import { join } from 'node:path';
import type { StartingFiles } from '../../core/checks/evidence.ts';
import { isCheckByName } from '../../core/checks/layouts.ts';
import { restorePackageScripts } from '../../core/checks/mixed-files.ts';
import { isByProduct, statOf } from '../files.ts';
import { decodeRaw, type RawPath, rawFields } from '../git/capture.ts';
import { filteredAmong } from '../git/plain-text.ts';
import {
  ABSENT_MODE,
  replaceEntries,
  SUBMODULE_MODE,
  type TreeChange,
  type TreeEntry,
  treeChanges,
} from '../git/trees.ts';
import { type CheckedFolder, readPresentFiles } from './checked-folder.ts';
import { changedInNestedRepositories } from './nested.ts';
import { deletedRustTests, movedRustFiles, withChecksAsTheyWere, withText } from './original-checks.ts';
import type { Protection } from './protection.ts';
import { editedDependencies, isWrittenSince, listUnversionedFiles, type UnversionedFiles } from './unversioned.ts';

/** The files for one run of a check. Paths start at the top of the checkout. */
export interface FileSet {
  tree: string;
  /** The commit to have checked out. Default: the one that the task's folder has. */
  head?: string;
  unversioned: UnversionedFiles;
  /** The files that are not as the task left them. Those that the tree does not hold are left out. */
  restored: string[];
}

export interface Comparison {
  /** The task's files as they are. */
  tree: string;
  hasChanges: boolean;
  /** The task's files, with the protected files as they were. */
  withProtected: FileSet;
  /** The tests, fixtures and test settings that the task has changed, beyond what is protected. */
  changedChecks: string[];
  /** Those of `changedChecks` that errand cannot put back as they were. */
  unrestorable: string[];
  /** The task's files, with the protected files and all tests, fixtures and test settings as they were. */
  withOriginalChecks: FileSet;
}

export async function compareWithStart(
  folder: CheckedFolder,
  start: StartingFiles,
  protection: Protection,
): Promise<Comparison> {
  const { git } = folder;
  const [{ tree, base = start.tree }, unversioned] = await Promise.all([
    readPresentFiles(folder),
    listUnversionedFiles(folder),
  ]);
  const changes = await realChanges(folder, await treeChanges(git, base, tree), start.at);

  const protectedEntries = await protectedEntriesOf(folder, protection, { base, tree, changes });
  const checkEntries = new Map<RawPath, TreeEntry>();
  const changedChecks: string[] = [];
  const moves = await movedRustFiles(folder, base, tree, changes);
  for (const { path, before, after } of changes) {
    const guarded = protectedEntries.get(path) ?? after;
    const original = await withChecksAsTheyWere(
      folder,
      { path, before: moves.get(path)?.before ?? before, after: guarded },
      protection,
      base,
    );
    if (original !== after) checkEntries.set(path, original);
    if (original.id !== guarded.id || original.mode !== guarded.mode) changedChecks.push(decodeRaw(path));
  }

  const written = await writtenOutsideTree(folder, unversioned, start.at);
  const unrestorable = [
    ...(await deletedRustTests(folder, changes, moves)),
    ...(await changedInNestedRepositories(folder, unversioned, start.at)),
    ...written.checks.filter((file) => existedAt(join(git.repository.top, file), start.at)),
  ];
  const fileSet = async (entries: Map<RawPath, TreeEntry>, leftOut: string[]): Promise<FileSet> => ({
    tree: await replaceEntries(git, tree, entries),
    unversioned,
    restored: [...new Set([...[...entries.keys()].map(decodeRaw), ...leftOut])].sort(),
  });
  return {
    tree,
    hasChanges: changes.length > 0,
    changedChecks: [...new Set([...changedChecks, ...written.checks, ...unrestorable])].sort(),
    unrestorable,
    withProtected: await fileSet(protectedEntries, written.protected),
    withOriginalChecks: await fileSet(checkEntries, [...written.protected, ...written.checks]),
  };
}

/** For each of `changes`, from `base` to `tree`, that touches what is protected: the entry that the check gets instead. */
export async function protectedEntriesOf(
  folder: Pick<CheckedFolder, 'git'>,
  { pathspecs, packageScripts }: Protection,
  { base, tree, changes }: { base: string; tree: string; changes: TreeChange[] },
): Promise<Map<RawPath, TreeEntry>> {
  const listProtected = ['diff-tree', '-z', '-r', '--name-only', base, tree, '--', ...pathspecs];
  const protectedPaths = new Set(pathspecs.length > 0 ? await rawFields(folder.git, listProtected) : []);
  const entries = new Map<RawPath, TreeEntry>();
  for (const change of changes) {
    const { path, before, after } = change;
    const scripts = packageScripts.get(decodeRaw(path));
    let guarded = protectedPaths.has(path) ? before : after;
    if (scripts) guarded = await withText(folder, change, (old, now) => restorePackageScripts(old, now, scripts));
    if (guarded !== after) entries.set(path, guarded);
  }
  return entries;
}

/** The files that a task starts from. Ignored files that the task has written by now are left out. */
export async function startingFileSet(folder: CheckedFolder, { tree, head, at }: StartingFiles): Promise<FileSet> {
  const { top } = folder.git.repository;
  const unversioned = await listUnversionedFiles(folder);
  const files = unversioned.extras.flatMap((extra) => extra.files);
  return {
    tree,
    head,
    unversioned,
    restored: files.filter((file) => !isByProduct(file) && isWrittenSince(join(top, file), at)),
  };
}

/**
 * Leaves out what only seems changed. In place, a file with a filter such as git-crypt is read without that filter, so
 * its content may differ from what git has stored although nobody has written it.
 */
async function realChanges({ git, worktree }: CheckedFolder, all: TreeChange[], since: number): Promise<TreeChange[]> {
  const changes = all.filter(({ before, after }) => before.mode !== SUBMODULE_MODE && after.mode !== SUBMODULE_MODE);
  if (worktree || changes.length === 0) return changes;
  const present = changes.filter(({ after }) => after.mode !== ABSENT_MODE).map(({ path }) => path);
  const filtered = new Set(await filteredAmong(git, present));
  return changes.filter(
    ({ path }) => !filtered.has(path) || isWrittenSince(join(git.repository.top, decodeRaw(path)), since),
  );
}

/** The protected files and the parts of the checks that the task has written, among the files that no tree holds. */
async function writtenOutsideTree(folder: CheckedFolder, unversioned: UnversionedFiles, since: number) {
  const { git, worktree } = folder;
  const { top } = git.repository;
  const written = unversioned.extras
    .flatMap(({ files }) => files)
    .filter((file) => !isByProduct(file) && isWrittenSince(join(top, file), since));
  // In place, an ignored file that is protected is in the trees. A worktree's trees never hold an ignored file.
  const listIgnored = ['ls-files', '-z', '-o', '-i', '--exclude-standard', '--', ...folder.forced];
  const guarded = new Set(worktree && folder.forced.length > 0 ? await git.fields(listIgnored) : []);
  const isCheck = (file: string) => isCheckByName(file) && !/(^|\/)(dist|build|out)\//.test(file);
  return {
    protected: written.filter((file) => guarded.has(file)),
    checks: [...written.filter(isCheck), ...(await editedDependencies(top, unversioned.dependencies, since))],
  };
}

/** A file system that keeps no time of birth gives 0. */
function existedAt(path: string, time: number): boolean {
  const born = statOf(path)?.birthtimeMs ?? 0;
  return born > 0 && born <= time;
}
