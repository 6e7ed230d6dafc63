import { createHash } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { clipMiddle } from '../../../core/text.ts';
import { statOf } from '../../files.ts';
import {
  captureFiles,
  copyIndex,
  decodeRaw,
  foldersAbove,
  pathOnDisk,
  type RawPath,
  rawFields,
  withOwnObjects,
} from '../../git/capture.ts';
import type { Git } from '../../git/open.ts';
import { filteredAmong, plainTextCheckoutTree, plainTextTree } from '../../git/plain-text.ts';
import {
  ABSENT_MODE,
  commitTree,
  mergeTrees,
  replaceEntries,
  type TreeEntry,
  type TreeMerge,
  treeChanges,
} from '../../git/trees.ts';
import type { ChangeSet } from '../records.ts';

/**
 * A merge that is fully worked out. Its trees hold plain text in a temporary object folder, which only its `git` reads.
 */
export interface MergePlan {
  /** Its index lists the checkout's files as they are. */
  git: Git;
  /** The checkout's files as they are, and as they are to be. */
  current: string;
  merged: string;
}

export interface MergeSides {
  checkout: Git;
  worktree: Git;
  changeSets: ChangeSet[];
  /** Digests of the hunks that an earlier merge reported. */
  reported: string[];
}

interface Conflict {
  files: string[];
  /** For each file, its conflicting lines between git's markers, or a sentence if it has no such lines. */
  hunks: string;
  /** Digests by which a later merge recognises these hunks and their files. */
  digests: string[];
}

export type ChangeSetConflict = Conflict & { changeSet: ChangeSet };

/** Lines that both sides changed. Like a `RawPath`, the text has one character for each byte. */
interface Hunk {
  whole: string;
  index: number;
  ours: string;
  base: string;
  theirs: string;
}

const HUNK = /^<{7,} [^\n]*\n(.*?)^\|{7,} [^\n]*\n(.*?)^={7,}\r?\n(.*?)^>{7,} [^\n]*\n/gms;
const MAX_FILES_SHOWN = 50;
const MAX_HUNK_LENGTH = 4000;
const MAX_TOTAL_LENGTH = 40_000;

/**
 * Merges the change sets into the checkout's files, three-way, without touching the checkout. Writes only in `scratch`.
 */
export async function planMerge(sides: MergeSides, scratch: string): Promise<MergePlan | ChangeSetConflict> {
  const index = join(scratch, 'index');
  const objects = join(scratch, 'objects');
  await copyIndex(join(sides.checkout.repository.gitDir, 'index'), index);
  const git = await withOwnObjects(sides.checkout.with({ index }), objects);
  const worktree = sides.worktree.with({ objects });

  const changes = (await Promise.all(sides.changeSets.map(({ base, work }) => treeChanges(git, base, work)))).flat();
  const paths = changes.map(({ path }) => path);
  const added = changes.filter(({ before }) => before.mode === ABSENT_MODE).map(({ path }) => path);
  // The files that the changes touch are captured even if they are ignored. Otherwise git would silently overwrite an
  // ignored file, and would take a file that it once tracked for deleted.
  const forced = [...added.flatMap((path) => filesInTheWay(git, path)), ...paths.filter((path) => isFile(git, path))];
  const [{ tree }, ...filtered] = await Promise.all([
    captureFiles(git, { forced }),
    filteredAmong(sides.checkout, paths),
    filteredAmong(worktree, paths),
  ]);
  const filteredPaths = [...new Set(filtered.flat())];
  const plainCommit = async (commit: string) =>
    filteredPaths.length === 0
      ? commit
      : commitTree(git, await plainTextTree(worktree, commit, filteredPaths, scratch), [], 'Plain text');

  const current = await plainTextCheckoutTree(git, tree, filteredPaths, scratch);
  let merged = current;
  for (const changeSet of sides.changeSets) {
    const plain = { base: await plainCommit(changeSet.base), work: await plainCommit(changeSet.work) };
    const merge = await mergeTrees(git, merged, plain);
    const review = await reviewConflicts(git, merge, { ours: merged, theirs: plain.work, reported: sides.reported });
    if ('hunks' in review) return { ...review, changeSet };
    merged = review.tree;
  }
  return { git: git.with({ filters: undefined }), current, merged };
}

function filesInTheWay(git: Git, path: RawPath): RawPath[] {
  const obstacle = foldersAbove(path).find((folder) => statOf(pathOnDisk(git, folder))?.isDirectory() === false);
  return obstacle ? [obstacle] : filesAt(git, path);
}

function filesAt(git: Git, path: RawPath): RawPath[] {
  const stats = statOf(pathOnDisk(git, path));
  if (!stats?.isDirectory()) return stats ? [path] : [];
  return readdirSync(pathOnDisk(git, path), 'latin1').flatMap((name) => filesAt(git, `${path}/${name}`));
}

function isFile(git: Git, path: RawPath): boolean {
  return statOf(pathOnDisk(git, path))?.isFile() === true;
}

/**
 * Returns the merged tree, or the conflicts that prevent it. For git, a conflict ends only when both sides are equal.
 * Here, a conflict that was reported earlier also ends once one side has been edited to contain the other side's change
 * beside its own.
 */
export async function reviewConflicts(
  git: Git,
  { tree, conflicts }: TreeMerge,
  { ours, theirs, reported, ourName = 'yours' }: { ours: string; theirs: string; reported: string[]; ourName?: string },
): Promise<{ tree: string } | Conflict> {
  if (conflicts.length === 0) return { tree };
  const [merged, ourFiles, theirFiles] = await Promise.all([
    filesOf(git, tree),
    filesOf(git, ours),
    filesOf(git, theirs),
  ]);
  const resolved = new Map<RawPath, TreeEntry>();
  const shown: string[] = [];
  const digests: string[] = [];
  for (const path of conflicts.slice(0, MAX_FILES_SHOWN)) {
    const entry = merged.get(path);
    const text = entry?.mode.startsWith('100')
      ? (await git.run(['cat-file', 'blob', entry.id])).stdout.toString('latin1')
      : '';
    const hunks = hunksIn(text);
    const resolution = reported.includes(digestOf(path)) ? resolveEditedHunks(path, text, hunks, reported) : undefined;
    if (entry && resolution !== undefined) {
      const id = await git.text(['hash-object', '-w', '--stdin'], { input: Buffer.from(resolution, 'latin1') });
      resolved.set(path, { mode: entry.mode, id });
      continue;
    }
    digests.push(digestOf(path), ...hunks.map((hunk) => digestOf(path, hunk)));
    if (hunks.length > 0) shown.push(...hunks.map((hunk) => showHunk(path, text, hunk, ourName)));
    else shown.push(`${decodeRaw(path)}: ${whyNoHunks(ourFiles.has(path), theirFiles.has(path))}\n`);
  }
  const files = conflicts.filter((path) => !resolved.has(path)).map(decodeRaw);
  if (files.length === 0) return { tree: await replaceEntries(git, tree, resolved) };
  return { files, hunks: clipMiddle(shown.join('\n'), MAX_TOTAL_LENGTH), digests };
}

/** Whether a file still holds the markers of a conflict. */
export function hasMarkers(text: string): boolean {
  return /^<{7,} /m.test(text) && /^>{7,} /m.test(text);
}

async function filesOf(git: Git, tree: string): Promise<Map<RawPath, TreeEntry>> {
  const lines = await rawFields(git, ['ls-tree', '-z', '-r', tree]);
  return new Map(
    lines.map((line) => {
      const [, mode = '', id = '', path = ''] = /^(\d+) \w+ (\w+)\t(.*)$/s.exec(line) ?? [];
      return [path, { mode, id }];
    }),
  );
}

function hunksIn(text: string): Hunk[] {
  return [...text.matchAll(HUNK)].map(({ 0: whole, 1: ours = '', 2: base = '', 3: theirs = '', index }) => ({
    whole,
    index,
    ours,
    base,
    theirs,
  }));
}

/**
 * Returns the resolved text if every hunk was edited after it was reported, and has one side that contains the other.
 */
function resolveEditedHunks(path: RawPath, text: string, hunks: Hunk[], reported: string[]): string | undefined {
  let result = text;
  for (const hunk of hunks.toReversed()) {
    const { index, whole } = hunk;
    const winner = sideContainingBoth(hunk);
    if (winner === undefined || reported.includes(digestOf(path, hunk))) return undefined;
    result = result.slice(0, index) + winner + result.slice(index + whole.length);
  }
  return hunks.length > 0 ? result : undefined;
}

function sideContainingBoth({ ours, base, theirs }: Hunk): string | undefined {
  if (containsChange(ours, theirs, base)) return ours;
  return containsChange(theirs, ours, base) ? theirs : undefined;
}

/**
 * Whether `side` contains the change that `other` made to `base`. `other` must have added a line, and `side` must have
 * all lines of `other` in order, and no line that `other` removed.
 */
function containsChange(side: string, other: string, base: string): boolean {
  const [own = [], others = [], before = []] = [side, other, base].map((text) => text.split('\n').slice(0, -1));
  const count = (lines: string[], line: string) => lines.filter((each) => each === line).length;
  const isRemovedButKept = (line: string) => count(others, line) < Math.min(count(before, line), count(own, line));
  let found = 0;
  for (const line of own) if (line === others[found]) found++;
  return found === others.length && others.some((line) => !before.includes(line)) && !before.some(isRemovedButKept);
}

function showHunk(path: RawPath, text: string, { index, ours, base, theirs }: Hunk, ourName: string): string {
  // The line number is that in the user's file, where each earlier hunk takes up only the user's side.
  const line = text.slice(0, index).replace(HUNK, '$1').split('\n').length;
  const lines = `<<<<<<< ${ourName}\n${ours}||||||| before\n${base}=======\n${theirs}>>>>>>> the task's\n`;
  return `${decodeRaw(path)}:${line}\n${clipMiddle(decodeRaw(lines), MAX_HUNK_LENGTH)}`;
}

function whyNoHunks(isOurs: boolean, isTheirs: boolean): string {
  if (isOurs && isTheirs) return 'you and the task both changed it, and it cannot be merged line by line';
  if (isOurs) return 'the task deleted or replaced it, and you have changed it';
  return isTheirs ? 'the task wrote it, and you have deleted, moved or replaced it' : 'you and the task both moved it';
}

function digestOf(path: RawPath, hunk?: Hunk): string {
  const parts = [path, hunk?.ours, hunk?.theirs];
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 16);
}
