// How a command ends: its exit code, and what Ctrl-C does.

import { type BatchOutcome, isLive } from '../core/outcome.ts';

export const EXIT = { ok: 0, failed: 1, refused: 2, stillGoing: 3, interrupted: 130 } as const;

/**
 * Under npm, one Ctrl-C arrives twice: from the terminal, and forwarded by npm. So signals that come within this time
 * of the first count as the same key press.
 */
const SAME_KEY_PRESS_MS = 1000;

export function exitCodeOf({ results }: BatchOutcome): number {
  if (results.some(({ status }) => isLive(status))) return EXIT.stillGoing;
  return results.every(({ status }) => status === 'completed') ? EXIT.ok : EXIT.failed;
}

/**
 * After this call, Ctrl-C or SIGTERM aborts the returned signal instead of ending the process, so that the command can
 * clean up. A second Ctrl-C ends the process at once.
 */
export function trapInterrupts(): AbortSignal {
  const controller = new AbortController();
  let firstAt: number | undefined;
  const interrupt = () => {
    firstAt ??= performance.now();
    if (performance.now() - firstAt > SAME_KEY_PRESS_MS) process.exit(EXIT.interrupted);
    controller.abort();
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  return controller.signal;
}

/** Gives the result of `promise`, or undefined as soon as the signal is aborted. */
export function unlessInterrupted<Value>(promise: Promise<Value>, signal: AbortSignal): Promise<Value | undefined> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) resolve(undefined);
    signal.addEventListener('abort', () => resolve(undefined), { once: true });
    promise.then(resolve, reject);
  });
}
