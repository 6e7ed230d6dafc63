import { setTimeout as sleep } from 'node:timers/promises';
import type { Delegation, WaitOptions } from '../core/delegation.ts';
import type { BatchOutcome } from '../core/outcome.ts';
import type { FollowOptions } from './types.ts';

const EVENT_POLL_MS = 100;

/** Waits for outcomes, and meanwhile hands every transcript entry to `onEvent`, the last one before it resolves. */
export async function follow(
  delegation: Delegation,
  ids: string[],
  options: WaitOptions,
  onEvent: FollowOptions['onEvent'],
): Promise<BatchOutcome> {
  if (!onEvent) return delegation.wait(ids, options);
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, ...(options.signal ? [options.signal] : [])]);
  const outcome = delegation.wait(ids, { ...options, signal }).finally(() => over.abort());
  outcome.catch(() => {});

  let after = 0;
  try {
    for (;;) {
      const wasOver = over.signal.aborted;
      const entries = await delegation.logs({ ids, descendants: true, after });
      for (const entry of entries) onEvent(entry);
      after = entries.at(-1)?.seq ?? after;
      if (entries.length > 0) continue;
      if (wasOver) return await outcome;
      await sleep(EVENT_POLL_MS, undefined, { signal: over.signal }).catch(() => {});
    }
  } finally {
    over.abort();
  }
}
