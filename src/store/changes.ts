import { type FSWatcher, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LONGEST_TIMER_MS } from '../core/clock.ts';
import type { WaitOptions } from '../core/delegation.ts';
import type { Database } from './database.ts';
import { hasAnyEnded, isTaskLive } from './tasks.ts';

// How a process learns that another one has changed the store, and how it uses that to wait for tasks.

const POLL_MS = 1000;

/**
 * Wakes every process that uses a store after tasks were added, steered, stopped or ended. It does so by touching a
 * file that they all watch. A notification carries no data, so each listener reads the store to see what changed.
 */
export class ChangeNotifier {
  readonly #folder: string;
  readonly #listeners = new Set<() => void>();
  #watcher: FSWatcher | undefined;
  #poll: NodeJS.Timeout | undefined;
  #isWakeScheduled = false;

  constructor(home: string) {
    this.#folder = notificationFolder(home);
  }

  notify(): void {
    this.#wakeListeners();
    try {
      writeFileSync(join(this.#folder, 'ring'), '');
    } catch {
      // Listeners also poll, so they only learn of the change a little later.
    }
  }

  /** Calls `listener` after each notification, and once a second regardless, until the returned function is called. */
  listen(listener: () => void): () => void {
    if (this.#listeners.size === 0) this.#start();
    this.#listeners.add(listener);
    return () => {
      if (this.#listeners.delete(listener) && this.#listeners.size === 0) this.#stop();
    };
  }

  #start(): void {
    // Some file systems report no changes, and a writer may die between its commit and its notification.
    this.#poll = setInterval(() => this.#wakeListeners(), POLL_MS).unref();
    try {
      this.#watcher = watch(this.#folder, { persistent: false }, () => this.#wakeListeners()).on('error', () => {});
    } catch {
      // The machine has run out of file watchers. Polling still works.
    }
  }

  #stop(): void {
    clearInterval(this.#poll);
    this.#watcher?.close();
  }

  #wakeListeners(): void {
    if (this.#isWakeScheduled) return;
    this.#isWakeScheduled = true;
    setImmediate(() => {
      this.#isWakeScheduled = false;
      for (const listener of this.#listeners) listener();
    });
  }
}

/** Every build of errand that shares a store watches this folder, so its name must not change. */
export function notificationFolder(home: string): string {
  return join(home, 'bell');
}

/**
 * Resolves when all of the tasks have ended (or any of them, if `options.until` says so), or when the wait times out
 * or is aborted, or `options.endsEarly` says so. `onPoll` runs once a second, and the wait fails if it rejects.
 */
export function untilEnded(
  { db, changes }: { db: Database; changes: ChangeNotifier },
  ids: string[],
  options: Omit<WaitOptions, 'untilApproval'> & { endsEarly?: () => boolean },
  onPoll?: () => Promise<void>,
): Promise<void> {
  const { until = 'all', timeoutMs = Number.POSITIVE_INFINITY, signal, endsEarly } = options;
  const haveEnded = until === 'all' ? allEndedPredicate(db, ids) : () => ids.length === 0 || hasAnyEnded(db, ids);
  const isOver = () => haveEnded() || endsEarly?.();
  if (signal?.aborted || timeoutMs <= 0 || isOver()) return Promise.resolve();

  return new Promise((resolve, reject) => {
    const finish = (error?: unknown) => {
      stopListening();
      clearInterval(poll);
      clearTimeout(timer);
      signal?.removeEventListener('abort', giveUp);
      if (error) reject(error);
      else resolve();
    };
    const giveUp = () => finish();
    const stopListening = changes.listen(() => {
      try {
        if (isOver()) finish();
      } catch (error) {
        finish(error);
      }
    });
    const poll = setInterval(() => onPoll?.().catch(finish), POLL_MS);
    const timer = timeoutMs < LONGEST_TIMER_MS ? setTimeout(giveUp, timeoutMs) : undefined;
    signal?.addEventListener('abort', giveUp);
  });
}

/** The returned function never looks at an ended task twice, so each call is cheap however large the batch is. */
function allEndedPredicate(db: Database, ids: string[]): () => boolean {
  const left = ids.toReversed();
  return () => {
    for (let id = left.at(-1); id !== undefined; id = left.at(-1)) {
      if (isTaskLive(db, id)) return false;
      left.pop();
    }
    return true;
  };
}
