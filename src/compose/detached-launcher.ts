import { writeFileSync } from 'node:fs';
import { newId } from '../core/ids.ts';
import type { Launcher, RunnerRef } from '../core/launcher.ts';
import type { Environment } from '../core/settings.ts';
import { isAlive, ownIdentity } from '../processes/identity.ts';
import { startKept } from '../processes/keeper.ts';
import { explain } from '../store/failures.ts';
import { releaseRunner, runnerLog } from '../store/runners.ts';
import type { Store } from '../store/store.ts';
import { installedBuild, RUNNER_COMMAND } from './installation.ts';

/** Keeps one runner for a front door: a process of its own, with the front door's environment, that outlives it. */
export class DetachedLauncher implements Launcher {
  readonly #store: Store;
  readonly #env: Environment;
  #current: Promise<RunnerRef & { build: string | undefined }> | undefined;

  constructor(store: Store, env: Environment) {
    this.#store = store;
    this.#env = env;
  }

  runnerFor(_plan?: unknown, gone?: RunnerRef): Promise<RunnerRef> {
    const previous = this.#current?.catch(() => undefined);
    // Chained, so that calls at the same moment share one runner.
    this.#current = (async () => {
      const runner = await previous;
      const build = installedBuild() ?? runner?.build;
      if (runner?.keeper && runner.id !== gone?.id && runner.build === build && isAlive(runner.keeper)) return runner;
      if (runner) await this.#release(runner);
      return { ...(await this.#launch()), build };
    })();
    return this.#current;
  }

  /** Lets the runner exit once its work is done. */
  async close(): Promise<void> {
    const runner = await this.#current?.catch(() => undefined);
    if (runner) await this.#release(runner);
  }

  async #launch(): Promise<RunnerRef> {
    const id = newId();
    const { home, db } = this.#store;
    const command = [...RUNNER_COMMAND, home, id, JSON.stringify(ownIdentity())];
    const logFile = runnerLog(home, id);
    try {
      writeFileSync(logFile, '', { mode: 0o600 });
    } catch (error) {
      throw explain(error, db.file);
    }
    return { id, keeper: await startKept(command, { env: this.#env, logFile }) };
  }

  /** If this cannot be stored, the runner still notices when its front door is gone. */
  async #release({ id }: RunnerRef): Promise<void> {
    await this.#store.write(() => releaseRunner(this.#store.db, id), { notify: true, hasty: true }).catch(() => {});
  }
}
