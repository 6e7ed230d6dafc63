import type { AwakeTimeClock } from '../core/clock.ts';
import type { DelegationApi } from '../core/delegation.ts';
import type { Driver, DriverContext } from '../core/driver.ts';
import type { Environment } from '../core/settings.ts';
import type { TaskSpec } from '../core/task.ts';
import type { Store } from '../store/store.ts';
import type { Snapshot } from '../workspace/worktree/index.ts';
import type { BaselineRuns } from './baselines.ts';
import type { BudgetTracker } from './budgets.ts';

/** What a runner is made from. */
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
  /** The spec as the task really runs: `agent` may be a fallback, and `cwd` may be inside a worktree. */
  spec: TaskSpec;
  /** The earlier tasks of its piece of work. */
  resumedIds: string[];
  /** The tasks that its earlier tries started. */
  discardedSubtasks: string[] | undefined;
  /** Runs a wait for other tasks, during which this task counts as alive. */
  whileWaiting<T>(wait: () => Promise<T>): Promise<T>;
}

/** How a task calls errand: the builtin agent uses `delegation`, and the task's processes use its socket. */
export interface TaskConnection {
  delegation: DelegationApi;
  errandServer: DriverContext['errandServer'];
  /** Opens the socket, unless it is open already. */
  listen(): Promise<void>;
  close(): void;
}

/** What a runner shares with its attempts. */
export interface RunnerServices extends RunnerOptions {
  clock: AwakeTimeClock;
  budgets: BudgetTracker;
  snapshots: SnapshotCache;
  baselines: BaselineRuns;
  /** Called when a task finishes a tool call. That is real progress, so the runner's earlier crashes no longer count. */
  onToolCallFinished(): void;
}

/** Keeps one snapshot of the checkout for each batch and folder, so that all worktrees of a batch start from the same files. */
export class SnapshotCache {
  readonly #byBatch = new Map<string, Map<string, Promise<Snapshot>>>();

  get(batchId: string, cwd: string, take: () => Promise<Snapshot>): Promise<Snapshot> {
    const ofBatch = this.#byBatch.get(batchId) ?? new Map<string, Promise<Snapshot>>();
    const snapshot = ofBatch.get(cwd) ?? take();
    this.#byBatch.set(batchId, ofBatch.set(cwd, snapshot));
    snapshot.catch(() => ofBatch.delete(cwd));
    return snapshot;
  }

  clear(): void {
    this.#byBatch.clear();
  }
}
