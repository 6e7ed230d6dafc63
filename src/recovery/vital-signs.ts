import { existsSync, readlinkSync, rmSync, statSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, ErrandError } from '../core/errors.ts';
import { describeFault, type Fault, isFault } from '../store/failures.ts';
import { runnerLog } from '../store/runners.ts';
import type { Store } from '../store/store.ts';

// What a runner says of itself outside the store. None of it needs a lock or disk space, so it works when that does not.

/** Shows that this process is not frozen. False once errand's home has been deleted. */
export function beat(home: string, runnerId: string): boolean {
  try {
    const now = new Date();
    utimesSync(runnerLog(home, runnerId), now, now);
    return true;
  } catch (error) {
    return codeOf(error) !== 'ENOENT' || existsSync(join(home, 'store.db'));
  }
}

export function lastBeat(home: string, runnerId: string): number | undefined {
  return statSync(runnerLog(home, runnerId), { throwIfNoEntry: false })?.mtimeMs;
}

/** Says what keeps the runner from the store, or that nothing does. */
export function postFault(home: string, runnerId: string, fault: Fault | undefined): void {
  const link = faultLink(home, runnerId);
  try {
    rmSync(link, { force: true });
    if (fault) symlinkSync(fault, link);
  } catch {
    // A disk that takes not even this takes no heartbeat either, so the runner will be found frozen.
  }
}

/** Throws if one of these runners cannot use the store, so that nobody waits in vain for what it cannot record. */
export function requireUnhindered({ home, db }: Store, runnerIds: Iterable<string>): void {
  for (const id of runnerIds) {
    const fault = postedFault(home, id);
    if (!fault) continue;
    const message = `${describeFault(fault, db.file)} Running tasks are held meanwhile, and can be waited for again.`;
    throw new ErrandError('store_unavailable', message);
  }
}

function postedFault(home: string, runnerId: string): Fault | undefined {
  try {
    const name = readlinkSync(faultLink(home, runnerId));
    return isFault(name) ? name : undefined;
  } catch {
    return undefined;
  }
}

/** A link, because a short target is kept in the inode itself. */
function faultLink(home: string, runnerId: string): string {
  return `${runnerLog(home, runnerId)}.fault`;
}
