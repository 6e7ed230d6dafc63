/** Resolves with the result of `work`, or with `aborted` as soon as the signal aborts. `work` itself is not stopped. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T | { type: 'aborted' }> {
  return new Promise((resolve, reject) => {
    const abort = () => resolve({ type: 'aborted' });
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
