export interface Waiter {
  id: string;
  parentId: string | null;
  running: boolean;
  locks: string[];
}

/**
 * The tasks through which `callerId` would come to wait for itself if it started a child that needs `locks`, from
 * the holder of such a lock to the caller. A task waits for its children, and a queued one for its locks' holders.
 */
export function findWaitCycle<T extends Waiter>(live: T[], callerId: string, locks: string[]): T[] | undefined {
  const holdersOf = (wanted: string[]) =>
    live.filter((task) => task.running && task.locks.some((lock) => wanted.includes(lock)));
  const seen = new Set<T>();

  const search = (tasks: T[]): T[] | undefined => {
    for (const task of tasks) {
      if (task.id === callerId) return [task];
      if (seen.has(task)) continue;
      seen.add(task);
      const rest = search(task.running ? live.filter((other) => other.parentId === task.id) : holdersOf(task.locks));
      if (rest) return [task, ...rest];
    }
    return undefined;
  };
  return search(holdersOf(locks));
}
