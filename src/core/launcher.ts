import type { ProcessIdentity } from './processes.ts';
import type { BatchPlan } from './task.ts';

export interface RunnerRef {
  id: string;
  /** The process that restarts the runner when it dies. A runner inside its caller's own process has none. */
  keeper: ProcessIdentity | null;
}

/** Finds or starts the runner that will run the tasks which the broker is about to store. */
export interface Launcher {
  /** `gone` is a runner that an earlier call returned, and that has closed since. */
  runnerFor(plan: BatchPlan, gone?: RunnerRef): Promise<RunnerRef>;
}
