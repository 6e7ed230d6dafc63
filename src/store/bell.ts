import { type FSWatcher, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Behind the watcher, for file systems that report no changes and for a ringer that died first. */
const POLL_MS = 1000;

/** Tells every process that uses a store that tasks were added, controlled or ended. A ring carries no data. */
export class Bell {
  readonly #folder: string;
  readonly #listeners = new Set<() => void>();
  #watcher: FSWatcher | undefined;
  #poll: NodeJS.Timeout | undefined;
  #pending = false;

  constructor(folder: string) {
    this.#folder = folder;
  }

  ring(): void {
    this.#notify();
    try {
      writeFileSync(join(this.#folder, 'ring'), '');
    } catch {
      // Listeners also poll.
    }
  }

  /** Calls `listener` after each ring, and now and then without one, until the returned function is called. */
  listen(listener: () => void): () => void {
    if (this.#listeners.size === 0) this.#start();
    this.#listeners.add(listener);
    return () => {
      if (this.#listeners.delete(listener) && this.#listeners.size === 0) this.#stop();
    };
  }

  #start(): void {
    this.#poll = setInterval(() => this.#notify(), POLL_MS).unref();
    try {
      this.#watcher = watch(this.#folder, { persistent: false }, () => this.#notify()).on('error', () => {});
    } catch {
      // The machine is out of watchers, which leaves the poll.
    }
  }

  #stop(): void {
    clearInterval(this.#poll);
    this.#watcher?.close();
  }

  #notify(): void {
    if (this.#pending) return;
    this.#pending = true;
    setImmediate(() => {
      this.#pending = false;
      for (const listener of this.#listeners) listener();
    });
  }
}
