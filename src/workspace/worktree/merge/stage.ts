import type { Stats } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isWritable } from '../../../disk/folders.ts';
import { statOf } from '../../files.ts';
import { asInput, decoded, foldersAbove, type RawPath, rawJoin } from '../../git/capture.ts';
import { ABSENT, type Entry, SUBMODULE, type TreeChange, treeChanges } from '../../git/trees.ts';
import type { Plan } from './plan.ts';
import { ChangedMeanwhile, type FileChange, type Swap, setAccess, stagedFile, stampOf } from './swap.ts';

interface Places {
  staging: string;
  /** The top of the task's worktree, whose files have modes that git does not keep. */
  worktree: string;
  /** By the file system's clock, a moment before the checkout's files were read. */
  readAt: number;
}

const EXECUTABLE = '100755';

/** Writes every new file of a merge beside the checkout, which stays as it is. A full disk shows here. */
export async function stageMerge({ git, current, merged }: Plan, places: Places): Promise<Swap> {
  const { top } = git.repository;
  const { staging, readAt } = places;
  const all = await treeChanges(git, current, merged);
  const deleted = all.filter(({ before, after }) => isFile(before) && !isFile(after));
  const written = all.filter(({ after }) => isFile(after));

  const files = join(staging, 'new');
  await mkdir(files);
  const writer = git.with({ files, index: join(staging, 'merged-index') });
  await writer.run(['read-tree', merged]);
  await writer.run(['checkout-index', '-z', '--stdin'], { input: asInput(written.map(({ path }) => path)) });

  const movedFrom = new Map(deleted.map(({ path, before }) => [before.id, path]));
  const changes = [...deleted, ...written].map((change): FileChange => {
    const { path, before, after } = change;
    const old = isFile(before) ? statOf(rawJoin(top, path)) : undefined;
    const stamp = old && stampOf(rawJoin(top, path));
    if ((statOf(rawJoin(top, path))?.ctimeMs ?? 0) >= readAt && old) throw new ChangedMeanwhile(path);
    if (!isFile(after)) return { path, before: stamp };
    keepAccess(change, old ?? statOf(rawJoin(top, movedFrom.get(after.id) ?? path)), places);
    return { path, before: stamp, after: stampOf(stagedFile(staging, path)) };
  });
  const above = new Set(written.flatMap(({ path }) => foldersAbove(path)));
  const folders = [...above].filter((folder) => !statOf(rawJoin(top, folder))?.isDirectory());
  return { top, staging, changes, folders };
}

/** The files of a merge whose folders the user may not write. */
export function unwritableFiles({ top, changes }: Swap): string[] {
  return changes.map(({ path }) => decoded(path)).filter((file) => !isWritable(dirname(join(top, file))));
}

function isFile({ mode }: Entry): boolean {
  return mode !== ABSENT && mode !== SUBMODULE;
}

/**
 * git keeps only whether a file is executable. A file keeps the rest of the mode that the user gave it, less the
 * rights that the task took away, which a new file lacks too.
 */
function keepAccess({ path, before, after }: TreeChange, old: Stats | undefined, { staging, worktree }: Places): void {
  const file = stagedFile(staging, path);
  const staged = statOf(file);
  if (!staged?.isFile()) return;
  const usersFile = old?.isFile() ? old : undefined;
  let mode = (usersFile ?? staged).mode & 0o7777;
  if (before.mode !== after.mode) mode = after.mode === EXECUTABLE ? mode | ((mode & 0o444) >> 2) : mode & ~0o111;
  setAccess(file, mode & ~takenAway(worktree, path), usersFile);
}

/** git made the worktree's `.git` file along with the others, so it has the mode that they all began with. */
function takenAway(worktree: string, path: RawPath): number {
  const [usual, own] = [statOf(join(worktree, '.git')), statOf(rawJoin(worktree, path))];
  const bits = usual?.isFile() && own?.isFile() ? usual.mode & ~own.mode & 0o666 : 0;
  // Whoever may no longer read it may not run it either.
  return bits | ((bits & 0o444) >> 2);
}
