import { setTimeout as sleep } from 'node:timers/promises';
import type { Delegation } from '../../core/delegation.ts';
import type { BatchOutcome } from '../../core/outcome.ts';
import type { Progress } from './progress.ts';

/** Long enough for an agent that ignores SIGTERM to be killed. */
export const STOP_WAIT_MS = 15_000;

/** With thousands of tasks a listing is slow, and watching must not take the CPU from the work. */
const REST_PER_LISTING = 10;

/** Waits for the outcomes, and shows the progress meanwhile. A lapse or an interrupt gives them as they stand. */
export async function follow(
  errand: Delegation,
  ids: string[],
  { timeoutMs, interrupted, progress }: { timeoutMs?: number; interrupted: AbortSignal; progress: Progress },
): Promise<BatchOutcome> {
  const finished = new AbortController();
  // Progress is a courtesy: whatever makes it fail, the wait itself reports.
  const watching = progress && watch(errand, ids, progress, finished.signal).catch(() => {});
  try {
    return await errand.wait(ids, { timeoutMs, signal: interrupted });
  } finally {
    finished.abort();
    await watching;
    progress?.close();
  }
}

export async function stopAndWait(errand: Delegation, ids: string[]): Promise<BatchOutcome> {
  await errand.stop(ids);
  return errand.wait(ids, { timeoutMs: STOP_WAIT_MS });
}

async function watch(errand: Delegation, ids: string[], progress: NonNullable<Progress>, signal: AbortSignal) {
  while (!signal.aborted) {
    const start = performance.now();
    progress.update(await errand.list({ ids }));
    const rest = Math.max(progress.everyMs, (performance.now() - start) * REST_PER_LISTING);
    await sleep(rest, undefined, { signal }).catch(() => {});
  }
  progress.update(await errand.list({ ids }));
}
