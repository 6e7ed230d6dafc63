import { type BatchOutcome, isLive } from '../core/outcome.ts';

export const EXIT = { ok: 0, failed: 1, refused: 2, stillGoing: 3, interrupted: 130 } as const;

export function exitCodeOf({ results }: BatchOutcome): number {
  if (results.some(({ status }) => isLive(status))) return EXIT.stillGoing;
  return results.every(({ status }) => status === 'completed') ? EXIT.ok : EXIT.failed;
}

/** npm forwards the Ctrl-C that the terminal has already sent us, so a quick second one is the same key press. */
const SAME_KEY_PRESS_MS = 1000;

/** From now on, Ctrl-C or SIGTERM aborts the returned signal instead of ending the process. A later one ends it. */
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

/** Settles like `work`, or with nothing as soon as the signal is aborted. */
export function unlessInterrupted<Value>(work: Promise<Value>, signal: AbortSignal): Promise<Value | undefined> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) resolve(undefined);
    signal.addEventListener('abort', () => resolve(undefined), { once: true });
    work.then(resolve, reject);
  });
}
