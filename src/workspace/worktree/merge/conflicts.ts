import { createHash } from 'node:crypto';
import { clipMiddle } from '../../../core/text.ts';
import { decoded, type RawPath, rawFields } from '../../git/capture.ts';
import type { Git } from '../../git/open.ts';
import { type Entry, type Merge, replaceEntries } from '../../git/trees.ts';

export interface Conflict {
  files: string[];
  /** For each file, its conflicting lines between git's markers, or a sentence if it has no such lines. */
  hunks: string;
  /** Digests by which a later merge knows these hunks, and the files that they were in. */
  digests: string[];
}

/** Lines that both sides changed. Like all text here, they have one character for each byte. */
interface Hunk {
  whole: string;
  index: number;
  ours: string;
  base: string;
  theirs: string;
}

const HUNK = /^<{7,} [^\n]*\n(.*?)^\|{7,} [^\n]*\n(.*?)^={7,}\r?\n(.*?)^>{7,} [^\n]*\n/gms;
const MOST_FILES_SHOWN = 50;
const LONGEST_HUNK = 4000;
const LONGEST_HUNKS = 40_000;

/**
 * Gives the merged tree, or the conflicts that stand in its way. git knows of no resolution but two equal sides.
 * Here a reported conflict is also over once one side has been edited to hold the other's change beside its own.
 */
export async function reviewConflicts(
  git: Git,
  { tree, conflicts }: Merge,
  { ours, theirs, reported }: { ours: string; theirs: string; reported: string[] },
): Promise<{ tree: string } | Conflict> {
  if (conflicts.length === 0) return { tree };
  const [merged, ourFiles, theirFiles] = await Promise.all([
    filesOf(git, tree),
    filesOf(git, ours),
    filesOf(git, theirs),
  ]);
  const resolved = new Map<RawPath, Entry>();
  const shown: string[] = [];
  const digests: string[] = [];
  for (const path of conflicts.slice(0, MOST_FILES_SHOWN)) {
    const entry = merged.get(path);
    const text = entry?.mode.startsWith('100')
      ? (await git.run(['cat-file', 'blob', entry.id])).stdout.toString('latin1')
      : '';
    const hunks = hunksIn(text);
    const resolution = reported.includes(digestOf(path)) ? resolve(path, text, hunks, reported) : undefined;
    if (entry && resolution !== undefined) {
      const id = await git.text(['hash-object', '-w', '--stdin'], { input: Buffer.from(resolution, 'latin1') });
      resolved.set(path, { mode: entry.mode, id });
      continue;
    }
    digests.push(digestOf(path), ...hunks.map((hunk) => digestOf(path, hunk)));
    if (hunks.length > 0) shown.push(...hunks.map((hunk) => showHunk(path, text, hunk)));
    else shown.push(`${decoded(path)}: ${whyNoHunks(ourFiles.has(path), theirFiles.has(path))}\n`);
  }
  const files = conflicts.filter((path) => !resolved.has(path)).map(decoded);
  if (files.length === 0) return { tree: await replaceEntries(git, tree, resolved) };
  return { files, hunks: clipMiddle(shown.join('\n'), LONGEST_HUNKS), digests };
}

/** Whether a file still holds the markers of a conflict. */
export function hasMarkers(text: string): boolean {
  return /^<{7,} /m.test(text) && /^>{7,} /m.test(text);
}

async function filesOf(git: Git, tree: string): Promise<Map<RawPath, Entry>> {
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

/** The file's text, if each hunk has been edited since it was reported and one of its sides now covers the other. */
function resolve(path: RawPath, text: string, hunks: Hunk[], reported: string[]): string | undefined {
  let result = text;
  for (const hunk of hunks.toReversed()) {
    const { ours, base, theirs, index, whole } = hunk;
    const winner = covers(ours, theirs, base) ? ours : covers(theirs, ours, base) ? theirs : undefined;
    if (winner === undefined || reported.includes(digestOf(path, hunk))) return undefined;
    result = result.slice(0, index) + winner + result.slice(index + whole.length);
  }
  return hunks.length > 0 ? result : undefined;
}

/** Whether `other` added lines to `base`, and `side` has every line of `other` in order and none that `other` removed. */
function covers(side: string, other: string, base: string): boolean {
  const [own = [], others = [], before = []] = [side, other, base].map((text) => text.split('\n').slice(0, -1));
  const count = (lines: string[], line: string) => lines.filter((each) => each === line).length;
  const isBack = (line: string) => count(others, line) < Math.min(count(before, line), count(own, line));
  let found = 0;
  for (const line of own) if (line === others[found]) found++;
  return found === others.length && others.some((line) => !before.includes(line)) && !before.some(isBack);
}

function showHunk(path: RawPath, text: string, { index, ours, base, theirs }: Hunk): string {
  // The line's number in the user's file, in which each earlier hunk is only their side of it.
  const line = text.slice(0, index).replace(HUNK, '$1').split('\n').length;
  const lines = `<<<<<<< yours\n${ours}||||||| before\n${base}=======\n${theirs}>>>>>>> the task's\n`;
  return `${decoded(path)}:${line}\n${clipMiddle(decoded(lines), LONGEST_HUNK)}`;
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
