import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { decodeRaw, type RawPath, rawFields, toStdin, withScratch } from './capture.ts';
import type { Git } from './open.ts';

/** What a tree holds at one path. The mode is `ABSENT_MODE` if the tree has nothing there. */
export interface TreeEntry {
  mode: string;
  id: string;
}

export interface TreeChange {
  path: RawPath;
  before: TreeEntry;
  after: TreeEntry;
}

/** The result of merging trees. A conflicting file is in `tree` too, with conflict markers if it is text. */
export interface TreeMerge {
  tree: string;
  conflicts: RawPath[];
}

export const ABSENT_MODE = '000000';
export const LINK_MODE = '120000';
export const SUBMODULE_MODE = '160000';

/** Stores a tree, or a commit's tree, as a commit that no branch points to. */
export function commitTree(git: Git, tree: string, parents: string[], message: string): Promise<string> {
  const parentOptions = [...new Set(parents)].flatMap((parent) => ['-p', parent]);
  return git.text(['commit-tree', '--no-gpg-sign', '-m', message, ...parentOptions, `${tree}^{tree}`]);
}

/** The id of a revision, or undefined if there is no such revision. */
export async function resolveRevision(git: Git, revision: string): Promise<string | undefined> {
  return (await git.text(['rev-parse', '-q', '--verify', revision], { allow: [1] })) || undefined;
}

export async function isAncestor(git: Git, older: string, newer: string): Promise<boolean> {
  return (await git.run(['merge-base', '--is-ancestor', older, newer], { allow: [1] })).code === 0;
}

/** `errand/NAME`, or `errand-NAME` if a branch is called `errand`, since git can then have none under `errand/`. */
export async function errandBranch(git: Git, name: string): Promise<string> {
  return `errand${(await resolveRevision(git, 'refs/heads/errand')) ? '-' : '/'}${name}`;
}

/** Sets a ref that nothing else is writing, so a lock on it can only have been left by a git that was killed. */
export async function updateOwnRef(git: Git, ref: string, commit: string): Promise<void> {
  await rm(join(git.repository.commonDir, `${ref}.lock`), { force: true });
  await git.run(['update-ref', '--no-deref', ref, commit]);
}

/** The branch that the checkout is on, or `null` if its HEAD is detached. */
export async function currentBranch(git: Git): Promise<string | null> {
  return (await git.text(['symbolic-ref', '-q', 'HEAD'], { allow: [1] })).replace(/^refs\/heads\//, '') || null;
}

export async function treeChanges(git: Git, from: string, to: string): Promise<TreeChange[]> {
  const fields = await rawFields(git, ['diff-tree', '-z', '-r', '--ignore-submodules=none', from, to]);
  const changes: TreeChange[] = [];
  for (let at = 0; at < fields.length; at += 2) {
    const [oldMode = '', newMode = '', oldId = '', newId = ''] = (fields[at] ?? '').slice(1).split(' ');
    const path = fields[at + 1] ?? '';
    changes.push({ path, before: { mode: oldMode, id: oldId }, after: { mode: newMode, id: newId } });
  }
  return changes;
}

export async function changedFiles(git: Git, from: string, to: string): Promise<string[]> {
  return (await treeChanges(git, from, to)).map(({ path }) => decodeRaw(path));
}

/** The paths of the index's entries that have this mode. */
export async function indexedWithMode(git: Git, mode: string, pathspec: string[] = []): Promise<string[]> {
  const listing = await git.text(['ls-files', '-z', '--stage', ...pathspec]);
  // Few entries match, and splitting a large index's listing would take as long as git took to print it.
  const entry = new RegExp(`(?:^|\\0)${mode} [^\\t]*\\t([^\\0]*)`, 'g');
  return [...listing.matchAll(entry)].map(([, path = '']) => path);
}

/** Returns a copy of `tree` in which these entries are replaced. */
export async function replaceEntries(git: Git, tree: string, entries: Map<RawPath, TreeEntry>): Promise<string> {
  if (entries.size === 0) return tree;
  const lines = [...entries].map(([path, entry]) => indexLine(path, entry));
  return editTree(git, tree, (draft) => putInIndex(draft, lines));
}

export function indexLine(path: RawPath, { mode, id }: TreeEntry): string {
  return `${mode} ${id}\t${path}`;
}

/** Each line comes from `indexLine` or `git ls-files --stage`. A later line for a path replaces an earlier one. */
export async function putInIndex(git: Git, lines: string[]): Promise<void> {
  await git.run(['update-index', '--replace', '-z', '--index-info'], { input: toStdin(lines) });
}

/** Loads `tree` into a temporary index in `scratch`, lets `edit` change that index, and returns the resulting tree. */
export function editTree(
  git: Git,
  tree: string,
  edit: (draft: Git, folder: string) => Promise<unknown>,
  scratch?: string,
): Promise<string> {
  return withScratch(async (folder) => {
    const draft = git.with({ index: join(folder, 'index') });
    await draft.run(['read-tree', tree]);
    await edit(draft, folder);
    return draft.text(['write-tree', '--missing-ok']);
  }, scratch);
}

/** Merges the changes from the commit `base` to `work` into the tree `onto`, three-way, touching no file or index. */
export async function mergeTrees(
  git: Git,
  onto: string,
  { base, work }: { base: string; work: string },
): Promise<TreeMerge> {
  // Before git 2.40 `merge-tree` cannot be told the base, so both sides are committed as children of the base.
  const sides = await Promise.all([onto, work].map((tree) => commitTree(git, tree, [base], 'Side of a merge')));
  const options = ['--write-tree', '-z', '--name-only', '--no-messages'];
  const { code, stdout } = await git.run(['merge-tree', ...options, ...sides], { allow: [1] });
  const [tree = '', ...files] = stdout.toString('latin1').split('\0').filter(Boolean);
  // git lists a file that collides with a folder as `name~side`.
  const conflicts = [...new Set(files.map((file) => file.replace(new RegExp(`~(${sides.join('|')})$`), '')))];
  // A conflict between renamed folders belongs to no single file.
  return { tree, conflicts: code !== 0 && conflicts.length === 0 ? ['.'] : conflicts };
}

/** Where a file and a folder want the same name, `mergeTrees` leaves the file under that name with a commit's id added. */
export function isMovedAside(path: RawPath): boolean {
  return /~[\da-f]{40,}$/.test(path);
}
