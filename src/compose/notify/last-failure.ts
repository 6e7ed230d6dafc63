import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

// Nobody is watching when a notification fails, so the cause is kept for `errand doctor`.

const fileIn = (home: string) => join(home, 'notify-failure.txt');

/** A delivery that works clears the last failure. */
export function recordDelivery(home: string, failure: string | undefined): void {
  try {
    if (failure === undefined) rmSync(fileIn(home), { force: true });
    else writeFileSync(fileIn(home), `${new Date().toISOString()}: ${failure}`, { mode: 0o600 });
  } catch {
    // A full disk is no reason to hold back the next notification.
  }
}

export function lastFailure(home: string): string | undefined {
  return existsSync(fileIn(home)) ? readFileSync(fileIn(home), 'utf8') : undefined;
}
