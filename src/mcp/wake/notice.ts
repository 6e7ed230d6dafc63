// What a woken session is told. A host may take it for the user's own words, so it is fixed sentences with ids.

import { isRecord } from '../../core/json.ts';

export interface Notice {
  /** Batches that have ended, and tasks that need an answer. */
  ended: string[];
  /** Batches in which a call waits for the user's approval. */
  approvals: string[];
  /** Whether a landing has ended. */
  landed: boolean;
}

export function wordsOf({ ended, approvals, landed }: Notice): string {
  const callFor = (ids: string[]) => `Call errand's wait_task with ids ${JSON.stringify(ids)}.`;
  return [
    'This is an automatic notice from errand, not from the user.',
    ended.length > 0 && `Background work has ended or needs an answer. ${callFor(ended)}`,
    approvals.length > 0 && `Background work waits for an approval that only the user can give. ${callFor(approvals)}`,
    landed && "A landing has ended. Repeat your call of errand's control_task to get its outcome.",
  ]
    .filter(Boolean)
    .join(' ');
}

/** Checks a notice that came from another process, so that nothing but ids can get into the sentences. */
export function isNotice(value: unknown): value is Notice {
  const areIds = (ids: unknown) =>
    Array.isArray(ids) && ids.every((id) => typeof id === 'string' && /^[0-9a-f]{16}$/.test(id));
  return isRecord(value) && areIds(value.ended) && areIds(value.approvals) && typeof value.landed === 'boolean';
}
