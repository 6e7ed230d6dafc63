import type { WakingClock } from '../core/clock.ts';
import type { Delegation } from '../core/delegation.ts';
import type { Driver, DriverContext } from '../core/driver.ts';
import type { Environment } from '../core/settings.ts';
import type { TaskSpec } from '../core/task.ts';
import type { Store } from '../store/store.ts';
import type { Budgets } from './budgets.ts';
import type { Snapshots } from './snapshots.ts';

/** What a runner is given. */
export interface RunnerOptions {
  id: string;
  store: Store;
  /** The caller's environment. */
  env: Environment;
  drivers: Driver[];
  connect(task: CallingTask): TaskConnection;
}

/** A running task, as the caller of further work. */
export interface CallingTask {
  id: string;
  /** With the agent that is really at work, and the folder that it works in. */
  spec: TaskSpec;
  /** Runs a wait for other tasks, during which this one counts as alive. */
  whileWaiting<T>(wait: () => Promise<T>): Promise<T>;
}

/** A task's way to errand: directly, and for its processes through its socket. */
export interface TaskConnection {
  delegation: Delegation;
  errandServer: DriverContext['errandServer'];
  /** Opens the socket, once. */
  listen(): Promise<void>;
  close(): void;
}

/** What a runner shares with its attempts. */
export interface Host extends RunnerOptions {
  clock: WakingClock;
  budgets: Budgets;
  snapshots: Snapshots;
  /** Real work was finished, so earlier crashes no longer count. */
  stepFinished(): void;
}
