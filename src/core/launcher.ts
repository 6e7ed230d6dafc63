import type { ProcessIdentity } from './processes.ts';
import type { BatchPlan } from './task.ts';

export interface RunnerRef {
  id: string;
  /** What restarts it when it dies. A runner in its caller's own process has none. */
  keeper: ProcessIdentity | null;
}

/** Gives the broker a runner to record new tasks for. */
export interface Launcher {
  /** `gone` is an earlier answer that turned out to have closed. */
  runnerFor(plan: BatchPlan, gone?: RunnerRef): Promise<RunnerRef>;
}
