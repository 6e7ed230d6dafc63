/** Waits until `work` has settled, either way, or `ms` have passed. */
export function within(ms: number, work: Promise<unknown> | undefined): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    const settle = () => {
      clearTimeout(timer);
      resolve();
    };
    Promise.resolve(work).then(settle, settle);
  });
}
