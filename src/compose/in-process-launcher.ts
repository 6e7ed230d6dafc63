import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { Driver } from '../core/driver.ts';
import { ErrandError } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import type { Launcher, RunnerRef } from '../core/launcher.ts';
import type { Environment } from '../core/settings.ts';
import type { Tool } from '../core/tool.ts';
import { createBuiltinDriver } from '../drivers/builtin/index.ts';
import type { Runner } from '../runner/runner.ts';
import { addControl } from '../store/controls.ts';
import { closeIdleRunner } from '../store/runners.ts';
import type { Store } from '../store/store.ts';
import { liveTasks } from '../store/task-rows.ts';
import { untilEnded } from '../store/waiting.ts';
import { assembleRunner } from './assemble-runner.ts';
import { DRIVERS } from './drivers.ts';
import { keepPruned } from './garbage-collection.ts';

export interface Functions {
  model?: LanguageModelV3;
  tools?: Tool[];
}

/** Runs tasks in the caller's own process, because they need its functions. They end with it. */
export class InProcessLauncher implements Launcher {
  readonly #ref: RunnerRef = { id: newId(), keeper: null };
  readonly #store: Store;
  readonly #env: Environment;
  readonly drivers: Driver[];
  #runner: Promise<Runner> | undefined;
  #closing: Promise<void> | undefined;
  #finishPruning = async () => {};

  constructor(store: Store, env: Environment, functions: Functions) {
    this.#store = store;
    this.#env = env;
    const builtin = createBuiltinDriver(functions);
    this.drivers = DRIVERS.map((driver) => (driver.name === builtin.name ? builtin : driver));
  }

  async runnerFor(): Promise<RunnerRef> {
    if (this.#closing) throw new ErrandError('closed', 'This errand instance has been closed.');
    this.#runner ??= this.#start();
    await this.#runner;
    return this.#ref;
  }

  /** Stops what still runs, and waits for its outcomes to be stored. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    const runner = await this.#runner;
    if (!runner) return;
    const store = this.#store;
    const { db } = store;
    const { id } = this.#ref;
    const stopAll = () => {
      const live = liveTasks(db, 'runner_id = ?', id);
      for (const task of live)
        addControl(db, task, 'stop', 'stopped because the errand instance that it ran in was closed');
      return live.map((task) => task.id);
    };
    while (!(await store.write(() => closeIdleRunner(db, id, Date.now())))) {
      await untilEnded(store, await store.write(stopAll, { notify: true }), {});
    }
    await runner.close();
    await this.#finishPruning();
  }

  async #start(): Promise<Runner> {
    const runner = assembleRunner({ id: this.#ref.id, store: this.#store, env: this.#env, drivers: this.drivers });
    await runner.start();
    this.#finishPruning = keepPruned(this.#store, this.#env);
    return runner;
  }
}
