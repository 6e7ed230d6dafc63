import { setTimeout as sleep } from 'node:timers/promises';
import type { DelegationApi, WaitOptions } from '../core/delegation.ts';
import type { BatchOutcome } from '../core/outcome.ts';
import type { FollowOptions } from './types.ts';

const POLL_MS = 100;

type Listeners = Pick<FollowOptions, 'onEvent' | 'onApproval'>;

/** Waits for outcomes, and meanwhile passes each transcript entry to `onEvent`. No entry comes after the outcomes. */
export async function follow(
  delegation: DelegationApi,
  ids: string[],
  options: WaitOptions,
  { onEvent, onApproval }: Listeners,
): Promise<BatchOutcome> {
  if (!onEvent) return waitWithApprovals(delegation, ids, options, onApproval);
  const waitEnded = new AbortController();
  const signal = eitherSignal(waitEnded.signal, options.signal);
  const outcome = waitWithApprovals(delegation, ids, { ...options, signal }, onApproval).finally(() =>
    waitEnded.abort(),
  );
  // The loop awaits `outcome` only at its end, and a rejection must not count as unhandled until then.
  outcome.catch(() => {});

  let after = 0;
  try {
    for (;;) {
      // Only a read that starts after the wait has ended is sure to see the last entries.
      const hadEnded = waitEnded.signal.aborted;
      const entries = await delegation.logs({ ids, descendants: true, after });
      for (const entry of entries) onEvent(entry);
      after = entries.at(-1)?.seq ?? after;
      if (entries.length > 0) continue;
      if (hadEnded) return await outcome;
      await sleep(POLL_MS, undefined, { signal: waitEnded.signal }).catch(() => {});
    }
  } finally {
    waitEnded.abort();
  }
}

/** The listener is not awaited, because its user may take longer over one call than the tasks take to end. */
async function waitWithApprovals(
  delegation: DelegationApi,
  ids: string[],
  options: WaitOptions,
  onApproval: Listeners['onApproval'],
): Promise<BatchOutcome> {
  if (!onApproval) return delegation.wait(ids, options);
  const waitEnded = new AbortController();
  const signal = eitherSignal(waitEnded.signal, options.signal);
  const seenIds = new Set<string>();

  async function announce(fail: (error: unknown) => void): Promise<void> {
    while (!signal.aborted) {
      for (const approval of await delegation.approvals(ids)) {
        if (signal.aborted || seenIds.has(approval.approval_id)) continue;
        seenIds.add(approval.approval_id);
        Promise.resolve(onApproval?.(approval)).catch(fail);
      }
      await sleep(POLL_MS, undefined, { signal }).catch(() => {});
    }
  }

  try {
    return await new Promise((resolve, reject) => {
      delegation.wait(ids, { ...options, signal }).then(resolve, reject);
      announce(reject).catch(reject);
    });
  } finally {
    waitEnded.abort();
  }
}

export function eitherSignal(signal: AbortSignal, other: AbortSignal | undefined): AbortSignal {
  return AbortSignal.any(other ? [signal, other] : [signal]);
}
