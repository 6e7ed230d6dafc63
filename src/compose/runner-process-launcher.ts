import { writeFileSync } from 'node:fs';
import { newId } from '../core/ids.ts';
import type { Launcher, RunnerRef } from '../core/launcher.ts';
import type { Environment } from '../core/settings.ts';
import { isAlive, ownIdentity } from '../processes/identity.ts';
import { startKept } from '../processes/keeper.ts';
import { explainFault } from '../store/database.ts';
import { releaseRunner, runnerLog } from '../store/runners.ts';
import type { Store } from '../store/store.ts';
import { installedBuild, RUNNER_COMMAND } from './installation.ts';

interface LaunchedRunner extends RunnerRef {
  /** The build that was installed when the runner was started. */
  build: string | undefined;
}

/**
 * Starts the runner process for an entry point, and reuses that runner for later submissions. The runner gets the
 * entry point's environment, and outlives the entry point. Its program is `runner-main.ts`.
 */
export class RunnerProcessLauncher implements Launcher {
  readonly #store: Store;
  readonly #env: Environment;
  #current: Promise<LaunchedRunner> | undefined;

  constructor(store: Store, env: Environment) {
    this.#store = store;
    this.#env = env;
  }

  runnerFor(_plan?: unknown, closedRunner?: RunnerRef): Promise<RunnerRef> {
    // Each call waits for the call before it, so that concurrent submissions share one runner.
    this.#current = this.#currentRunner().then((runner) => this.#reuseOrStart(runner, closedRunner));
    return this.#current;
  }

  /** Lets the runner exit once its tasks have ended. */
  async close(): Promise<void> {
    const runner = await this.#currentRunner();
    if (runner) await this.#release(runner);
  }

  /** Undefined if no runner has been started, or if the last start failed. */
  async #currentRunner(): Promise<LaunchedRunner | undefined> {
    return this.#current?.catch(() => undefined);
  }

  /** A runner is replaced once it has closed, its keeper has died, or errand has been upgraded. */
  async #reuseOrStart(runner: LaunchedRunner | undefined, closedRunner?: RunnerRef): Promise<LaunchedRunner> {
    const build = installedBuild() ?? runner?.build;
    if (runner) {
      const takesTasks = runner.id !== closedRunner?.id && runner.build === build;
      if (takesTasks && runner.keeper && isAlive(runner.keeper)) return runner;
      await this.#release(runner);
    }
    return { ...(await this.#startRunnerProcess()), build };
  }

  /** Starts a keeper, which starts the runner and restarts it after a crash. */
  async #startRunnerProcess(): Promise<RunnerRef> {
    const id = newId();
    const { home, db } = this.#store;
    const command = [...RUNNER_COMMAND, home, id, JSON.stringify(ownIdentity())];
    const logFile = runnerLog(home, id);
    try {
      writeFileSync(logFile, '', { mode: 0o600 });
    } catch (error) {
      throw explainFault(error, db.file);
    }
    return { id, keeper: await startKept(command, { env: this.#env, logFile }) };
  }

  /**
   * Tells the runner that no more tasks will come. A failed write is ignored, because the runner also notices when its
   * entry point's process is gone.
   */
  async #release({ id }: RunnerRef): Promise<void> {
    await this.#store
      .write(() => releaseRunner(this.#store.db, id), { notify: true, giveUpEarly: true })
      .catch(() => {});
  }
}
