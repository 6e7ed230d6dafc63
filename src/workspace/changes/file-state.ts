import { createHash } from 'node:crypto';
import { closeSync, constants, openSync, readlinkSync, readSync, type Stats } from 'node:fs';
import { statOf } from '../files.ts';

export interface FileState {
  /** Differs after any write. Absent for what is only known from a commit. */
  stamp?: string;
  /** git's mode and blob id, or `ABSENT`. Not known for a file that was too costly to read. */
  content?: string;
}

export const ABSENT_CONTENT = 'absent';

const MAX_FILE_BYTES = 1 << 20;
const READ_BUDGET = 16 << 20;
/** What opening a file costs, in bytes of the budget. */
const OPEN_COST = 8 << 10;
const MAX_CACHED_CONTENTS = 20_000;

const contentByStamp = new Map<string, string>();

/** Gives the state of files, and reads their contents until its budget is spent. */
export function createStateReader(): (path: string) => FileState {
  let budget = READ_BUDGET;
  return (path) => {
    const stats = statOf(path);
    if (!stats?.isFile() && !stats?.isSymbolicLink()) return { content: ABSENT_CONTENT };
    const stamp = `${stats.ino}:${stats.size}:${stats.mode}:${stats.mtimeMs}:${stats.ctimeMs}`;
    if (stats.size > MAX_FILE_BYTES || budget <= 0) return { stamp };
    budget -= stats.size + OPEN_COST;
    return { stamp, content: contentByStamp.get(stamp) ?? readContent(path, stats, stamp) };
  };
}

export function committedState(mode = '', blob = ''): FileState {
  return { content: mode === '000000' ? ABSENT_CONTENT : `${mode} ${blob}` };
}

export function isSameState(a: FileState, b: FileState): boolean {
  if (a.content !== undefined && b.content !== undefined) return a.content === b.content;
  return a.stamp === b.stamp;
}

function readContent(path: string, stats: Stats, stamp: string): string | undefined {
  try {
    const bytes = stats.isSymbolicLink() ? readlinkSync(path, 'buffer') : readBytes(path, stats.size);
    const blob = createHash('sha1').update(`blob ${bytes.length}\0`).update(bytes).digest('hex');
    const content = `${gitMode(stats)} ${blob}`;
    if (contentByStamp.size >= MAX_CACHED_CONTENTS) contentByStamp.clear();
    // A second write within the file system's clock tick would leave the same stamp.
    if (Date.now() - stats.ctimeMs > 2000) contentByStamp.set(stamp, content);
    return content;
  } catch {
    return undefined;
  }
}

/** Does not block, even if the file has just been swapped for a pipe. */
function readBytes(path: string, size: number): Buffer {
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    const bytes = Buffer.allocUnsafe(size);
    return bytes.subarray(0, readSync(file, bytes));
  } finally {
    closeSync(file);
  }
}

function gitMode(stats: Stats): string {
  if (stats.isSymbolicLink()) return '120000';
  return stats.mode & 0o100 ? '100755' : '100644';
}
