import { type BatchOutcome, isLive } from '../core/outcome.ts';

export const EXIT = { ok: 0, failed: 1, refused: 2, stillGoing: 3, interrupted: 130 } as const;

export function exitCodeOf({ results }: BatchOutcome): number {
  if (results.some(({ status }) => isLive(status))) return EXIT.stillGoing;
  return results.every(({ status }) => status === 'completed') ? EXIT.ok : EXIT.failed;
}
