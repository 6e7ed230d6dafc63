import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { Driver } from '../core/driver.ts';
import { ErrandError } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import type { Launcher, RunnerRef } from '../core/launcher.ts';
import type { Environment } from '../core/settings.ts';
import type { Tool } from '../core/tool.ts';
import { createBuiltinDriver } from '../drivers/builtin/index.ts';
import type { Runner } from '../runner/runner.ts';
import { untilEnded } from '../store/changes.ts';
import { addControl } from '../store/controls.ts';
import { closeIdleRunner } from '../store/runners.ts';
import type { Store } from '../store/store.ts';
import { liveTasksOfRunner } from '../store/tasks.ts';
import { assembleRunner } from './assemble-runner.ts';
import { DRIVERS } from './drivers.ts';
import { startPeriodicPruning } from './garbage-collection.ts';
import { NotifierLauncher } from './notify/launcher.ts';

/** What a library caller passes as live objects, which cannot be sent to another process. */
interface LiveObjects {
  model?: LanguageModelV3;
  tools?: Tool[];
}

/**
 * Starts a runner inside a library caller's own process, for tasks that need the caller's model object or tool
 * functions. Those tasks end when that process ends.
 */
export class InProcessLauncher implements Launcher {
  readonly #ref: RunnerRef = { id: newId(), keeper: null };
  readonly #store: Store;
  readonly #env: Environment;
  /** The usual drivers, but with a builtin driver that uses the caller's objects. */
  readonly drivers: Driver[];
  #runner: Promise<Runner> | undefined;
  #notifier: NotifierLauncher | undefined;
  #closing: Promise<void> | undefined;
  #finishPruning = async () => {};

  constructor(store: Store, env: Environment, objects: LiveObjects) {
    this.#store = store;
    this.#env = env;
    const builtin = createBuiltinDriver(objects);
    this.drivers = DRIVERS.map((driver) => (driver.name === builtin.name ? builtin : driver));
  }

  async runnerFor(): Promise<RunnerRef> {
    if (this.#closing) throw new ErrandError('closed', 'This errand instance has been closed.');
    this.#runner ??= this.#start();
    await this.#runner;
    return this.#ref;
  }

  /** Stops the tasks that are still live, and waits until their outcomes are stored. */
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
      const live = liveTasksOfRunner(db, id);
      for (const task of live) {
        addControl(db, task, 'stop', 'stopped because the errand instance that it ran in was closed');
      }
      return live.map((task) => task.id);
    };
    // A task may be submitted while the others are stopping, so this repeats until the runner has none.
    while (!(await store.write(() => closeIdleRunner(db, id, Date.now())))) {
      const stoppedIds = await store.write(stopAll, { notify: true });
      await untilEnded(store, stoppedIds, {});
    }
    await runner.close();
    await this.#notifier?.close();
    await this.#finishPruning();
  }

  async #start(): Promise<Runner> {
    const runner = assembleRunner({ id: this.#ref.id, store: this.#store, env: this.#env, drivers: this.drivers });
    await runner.start();
    this.#notifier = new NotifierLauncher(this.#store, this.#env, this.#ref.id).listen();
    this.#finishPruning = startPeriodicPruning(this.#store, this.#env);
    return runner;
  }
}
