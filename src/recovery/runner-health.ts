import { existsSync, readlinkSync, rmSync, statSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, ErrandError } from '../core/errors.ts';
import { describeFault, type Fault, isFault } from '../store/database.ts';
import { runnerLog } from '../store/runners.ts';
import type { Store } from '../store/store.ts';

// A runner reports its heartbeat and its faults through files beside the store. Neither needs a lock or disk space, so
// both still work when the store does not.

/** Shows that the runner is not frozen. Gives false once errand's home has been deleted. */
export function recordHeartbeat(home: string, runnerId: string): boolean {
  try {
    const now = new Date();
    utimesSync(runnerLog(home, runnerId), now, now);
    return true;
  } catch (error) {
    return codeOf(error) !== 'ENOENT' || existsSync(join(home, 'store.db'));
  }
}

export function lastHeartbeat(home: string, runnerId: string): number | undefined {
  return statSync(runnerLog(home, runnerId), { throwIfNoEntry: false })?.mtimeMs;
}

/** Reports the fault that keeps the runner from using the store. `undefined` withdraws the report. */
export function reportFault(home: string, runnerId: string, fault: Fault | undefined): void {
  const link = faultLink(home, runnerId);
  try {
    rmSync(link, { force: true });
    if (fault) symlinkSync(fault, link);
  } catch {
    // A disk that refuses even this refuses heartbeats too, so the runner will be found frozen.
  }
}

/** Throws if one of these runners cannot use the store, so that nobody waits for an outcome that cannot be stored. */
export function requireNoFault({ home, db }: Store, runnerIds: Iterable<string>): void {
  for (const id of runnerIds) {
    const fault = reportedFault(home, id);
    if (!fault) continue;
    const message = `${describeFault(fault, db.file)} Running tasks are held meanwhile, and can be waited for again.`;
    throw new ErrandError('store_unavailable', message);
  }
}

function reportedFault(home: string, runnerId: string): Fault | undefined {
  try {
    const name = readlinkSync(faultLink(home, runnerId));
    return isFault(name) ? name : undefined;
  } catch {
    return undefined;
  }
}

/** A fault is reported as a symbolic link's target, which is kept in the inode and so needs no disk space. */
function faultLink(home: string, runnerId: string): string {
  return `${runnerLog(home, runnerId)}.fault`;
}
