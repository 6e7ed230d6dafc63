// Measures what has changed in an ended task's folder, since a person took the task over and since its check.
import { dirname, join, relative } from 'node:path';
import type { ChangesByHand } from '../../core/attach.ts';
import type { Environment } from '../../core/settings.ts';
import type { Worktree } from '../../core/worktree.ts';
import { isBuildOutput, isByProduct, statOf } from '../files.ts';
import { decodeRaw } from '../git/capture.ts';
import { treeChanges } from '../git/trees.ts';
import { readRecord } from '../worktree/records.ts';
import { openCheckedFolder, readPresentFiles } from './checked-folder.ts';
import { editedDependencies, isWrittenSince, listUnversionedFiles } from './unversioned.ts';

interface Request {
  folder: string;
  worktree: Worktree | undefined;
  /** The files at the handover. */
  start: { tree?: string; at: number };
  /** The files that the last check got, and when the task ended. */
  check: { tree: string; at: number } | undefined;
  env: Environment;
}

const NEVER_ABORTED = new AbortController().signal;

/** A git tree of the files as they are, whether or not they are committed. */
export async function readTree(folder: string, worktree: Worktree | undefined, env: Environment): Promise<string> {
  return (await readPresentFiles(await openCheckedFolder(folder, worktree, env, NEVER_ABORTED))).tree;
}

/** Files are compared by content, so a commit or an edit that was undone changes nothing. Ignored ones go by their times. */
export async function changesByHand({ folder, worktree, start, check, env }: Request): Promise<ChangesByHand> {
  if (start.tree === undefined) throw new Error('they could not be read when the task was handed over');
  const opened = await openCheckedFolder(folder, worktree, env, NEVER_ABORTED);
  const { git, subfolder } = opened;
  const { top } = git.repository;
  const [{ tree }, { extras }] = await Promise.all([readPresentFiles(opened), listUnversionedFiles(opened)]);
  const differingFrom = async (earlier: string) =>
    earlier === tree ? [] : (await treeChanges(git, earlier, tree)).map(({ path }) => decodeRaw(path));
  const ignored = extras
    .flatMap(({ files }) => files)
    .filter((file) => !isIncidental(file) && isWrittenSince(join(top, file), start.at));

  const sinceHandover = await differingFrom(start.tree);
  // What differs and was last written before the task ended is the check's own output. git may have pruned an old tree.
  const unlikeChecked = check && (await differingFrom(check.tree).catch(() => undefined));
  // Files keep their times when their folder is renamed.
  const byHand = new Set(sinceHandover);
  const sinceCheck = check && unlikeChecked?.filter((file) => byHand.has(file) || wasChangedSince(top, file, check.at));
  const fromTaskFolder = (files: string[]) => [...new Set(files)].map((file) => relative(subfolder, file)).sort();
  return {
    tree,
    sinceHandover: fromTaskFolder([...sinceHandover, ...ignored]),
    sinceCheck: fromTaskFolder([...(sinceCheck ?? sinceHandover), ...ignored]),
  };
}

/** The files edited in a worktree's own copy of the installed packages. This looks at every one of them, so it is slow. */
export async function editedPackages({ path, folder }: Worktree, since: number, env: Environment): Promise<string[]> {
  const edited = await editedDependencies(path, readRecord(path, env)?.supplies?.dependencies ?? [], since);
  return edited.map((file) => relative(folder, join(path, file)));
}

/** Claude Code keeps the answer "don't ask again" in the project. */
function isIncidental(file: string): boolean {
  return isByProduct(file) || isBuildOutput(file) || file.endsWith('.claude/settings.local.json');
}

/** Deleting a file changes the folder that held it. */
function wasChangedSince(top: string, path: string, since: number): boolean {
  const stats = statOf(join(top, path));
  if (stats) return stats.ctimeMs > since;
  return path === '.' || wasChangedSince(top, dirname(path), since);
}
