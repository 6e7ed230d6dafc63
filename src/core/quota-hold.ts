import type { Queue } from './admission.ts';

interface Tree extends Omit<Queue, 'isLive'> {
  isWaiting(taskId: string): boolean;
}

/**
 * The running tasks that a used-up quota holds through their descendants: each is waiting, something under it waits
 * for a reset, and nothing under it is at work. `running` has every parent before its children.
 */
export function heldByQuota({ queued, running, exhaustedQuotas, isWaiting }: Tree): Set<string> {
  const paused = queued.filter(({ quota }) => quota !== undefined && exhaustedQuotas.has(quota));
  const overPaused = new Set(paused.map(({ parentId }) => parentId));
  const overBusy = new Set<string | null>();
  const held = new Set<string>();
  for (const { id, parentId } of running.toReversed()) {
    const isHeld = overPaused.has(id) && !overBusy.has(id) && isWaiting(id);
    if (isHeld) held.add(id);
    (isHeld ? overPaused : overBusy).add(parentId);
  }
  return held;
}
