import { createHash } from 'node:crypto';
import { closeSync, constants, openSync, readlinkSync, readSync, type Stats } from 'node:fs';
import { statOf } from '../files.ts';
import { ABSENT_MODE, LINK_MODE } from '../git/trees.ts';

export interface FileState {
  /**
   * Made of the file's inode, size, mode and times, so it differs after any write. Unset for a state read from a
   * commit.
   */
  stamp?: string;
  /** git's mode and blob id, or `ABSENT_CONTENT`. Unset for a file that was too costly to read. */
  content?: string;
}

export const ABSENT_CONTENT = 'absent';

const MAX_FILE_BYTES = 1 << 20;
const READ_BUDGET = 16 << 20;
/** Opening a file is charged to the read budget as this many bytes. */
const OPEN_COST = 8 << 10;
const MAX_CACHED_CONTENTS = 20_000;

const contentByStamp = new Map<string, string>();

/** Returns a function that reads a file's state. Once the read budget is spent, that function returns stamps only. */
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

/** The state of a file in a commit. git gives `ABSENT_MODE` to a file that the commit does not have. */
export function committedState(mode = '', blob = ''): FileState {
  return { content: mode === ABSENT_MODE ? ABSENT_CONTENT : `${mode} ${blob}` };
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
    // A recently changed file is not cached, because a second write within the same clock tick would leave the same
    // stamp.
    if (Date.now() - stats.ctimeMs > 2000) contentByStamp.set(stamp, content);
    return content;
  } catch {
    return undefined;
  }
}

/** Reads a file without blocking, even if the file has just been replaced by a named pipe. */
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
  if (stats.isSymbolicLink()) return LINK_MODE;
  return stats.mode & 0o100 ? '100755' : '100644';
}
