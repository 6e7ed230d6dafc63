import { EXIT } from './exit-codes.ts';

/** npm forwards the Ctrl-C that the terminal has already sent us, so a quick second one is the same key press. */
const ECHO_MS = 1000;

/** From now on, Ctrl-C or SIGTERM aborts the returned signal instead of ending the process. A later one ends it. */
export function trapInterrupts(): AbortSignal {
  const controller = new AbortController();
  let firstAt: number | undefined;
  const interrupt = () => {
    firstAt ??= performance.now();
    if (performance.now() - firstAt > ECHO_MS) process.exit(EXIT.interrupted);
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
