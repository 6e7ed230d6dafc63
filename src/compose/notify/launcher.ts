import { join } from 'node:path';
import type { ProcessIdentity } from '../../core/processes.ts';
import type { Environment } from '../../core/settings.ts';
import { isAlive } from '../../processes/identity.ts';
import { startKept } from '../../processes/keeper.ts';
import { hasDueNotice } from '../../store/notices.ts';
import type { Store } from '../../store/store.ts';
import { NOTIFIER_COMMAND } from '../installation.ts';

/**
 * Starts a notifier, whose program is `main.ts`, when notices are due. Only that process runs `notify` commands, so one
 * that hangs holds up no runner and no command. A runner launches for its own notices, and an entry point for those of
 * runners that have gone.
 */
export class NotifierLauncher {
  readonly #store: Store;
  readonly #env: Environment;
  readonly #runnerId: string | undefined;
  #notifier: Promise<ProcessIdentity | undefined> = Promise.resolve(undefined);
  #stopListening = () => {};

  constructor(store: Store, env: Environment, runnerId?: string) {
    this.#store = store;
    this.#env = env;
    this.#runnerId = runnerId;
  }

  /** Checks after each change to the store, until `close`. */
  listen(): this {
    this.#stopListening = this.#store.changes.listen(() => this.check());
    return this;
  }

  /** A notifier that is still running takes new notices too. */
  check(): void {
    this.#notifier = this.#notifier.then((last) => (last && isAlive(last) ? last : this.#startIfDue()));
  }

  /** The last notifier may be just about to exit, and no check comes after this one, so it is not relied on. */
  async close(): Promise<void> {
    this.#stopListening();
    this.#notifier = this.#notifier.then(() => this.#startIfDue());
    await this.#notifier;
  }

  async #startIfDue(): Promise<ProcessIdentity | undefined> {
    const { home, db } = this.#store;
    try {
      if (!hasDueNotice(db, this.#runnerId)) return undefined;
      const command = [...NOTIFIER_COMMAND, home, ...(this.#runnerId ? [this.#runnerId] : [])];
      return await startKept(command, { env: this.#env, logFile: join(home, 'notifier.log') });
    } catch {
      // The notices stay queued for the next check.
      return undefined;
    }
  }
}
