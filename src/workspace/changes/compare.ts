import { dirname } from 'node:path';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import { statOf } from '../files.ts';
import { openGit } from '../git/open.ts';
import { ABSENT, createStateReader, type FileState, isSameState } from './file-state.ts';
import { readCommitted } from './git-status.ts';
import type { Scan } from './scan.ts';

/** One file's change, made at some moment between `from` and `to`. */
export interface Change {
  path: string;
  before: FileState;
  after: FileState;
  from: number;
  to: number;
}

/** Files are stamped by a clock that is up to one kernel tick behind. */
const CLOCK_TICK_MS = 10;
const COARSE_CLOCK_TICK_MS = 2000;

export async function compareScans(earlier: Scan, later: Scan, env: Environment): Promise<Change[]> {
  const before = new Map<string, FileState>();
  for (const [path, { committed }] of later.files) before.set(path, committed ?? { content: ABSENT });
  for (const [path, state] of await changedByCommits(earlier, later, env)) before.set(path, state);
  for (const [path, state] of earlier.files) before.set(path, state);

  const stateOf = createStateReader();
  const changes: Change[] = [];
  for (const [path, was] of before) {
    // A file also leaves the list by being committed or ignored.
    const after = later.files.get(path) ?? stateOf(path);
    if (isSameState(was, after)) continue;
    const time = timeOfChange(path, earlier, later);
    if (time) changes.push({ path, before: was, after, ...time });
  }
  return changes;
}

async function changedByCommits(earlier: Scan, later: Scan, env: Environment): Promise<[string, FileState][]> {
  const moves = later.checkouts.map(async ({ folder, repository, head }) => {
    const previous = earlier.checkouts.find((checkout) => checkout.folder === folder)?.head;
    if (previous === head) return [];
    return [...(await readCommitted(await openGit(repository, env), folder, [previous, head]))];
  });
  return (await Promise.all(moves)).flat();
}

/** Nothing if the file has only come into view, as when a rule stops ignoring it. */
function timeOfChange(path: string, earlier: Scan, later: Scan): { from: number; to: number } | undefined {
  const since = earlier.from + 1;
  const own = stampedSince(path, earlier.from);
  if (own) return own.from > later.to ? { from: since, to: later.to } : { ...own, to: Math.min(own.to, later.to) };

  // A file that is gone, or that moved with its folder, has no stamp to show. A folder above it gives the latest moment.
  const exists = statOf(path) !== undefined;
  for (let folder = dirname(path); folder !== later.folder || !exists; folder = dirname(folder)) {
    const latest = stampedSince(folder, earlier.from);
    if (latest) return { from: since, to: Math.max(since, Math.min(latest.to, later.to)) };
    if (folder === later.folder || !isWithin(later.folder, folder)) break;
  }
  // What was listed before and differs now has changed, whatever a file server's clock says.
  return exists && !earlier.files.has(path) ? undefined : { from: since, to: later.to };
}

/** The change time, unlike the modification time, cannot be set by a program. */
function stampedSince(path: string, since: number): { from: number; to: number } | undefined {
  const stamped = statOf(path)?.ctimeMs;
  if (stamped === undefined) return undefined;
  const from = Math.floor(stamped);
  const to = from + (stamped % 1000 === 0 ? COARSE_CLOCK_TICK_MS : CLOCK_TICK_MS);
  return to >= since ? { from: Math.max(from, since), to } : undefined;
}
