import type { AttemptEvent } from '../../core/attempt/state.ts';
import type { DriverContext } from '../../core/driver.ts';
import type { TaskRecord } from '../../core/record.ts';
import type { TaskSpec } from '../../core/task.ts';
import type { TaskRow } from '../../store/tasks.ts';
import type { RunnerServices } from '../services.ts';
import type { WatchdogMonitor } from './monitors.ts';
import type { AttemptRecorder } from './recorder.ts';
import type { SteerQueue } from './steers.ts';

/** What the code that performs an attempt's effects is given. It can read the record, and change it only by an event. */
export interface AttemptContext {
  readonly services: RunnerServices;
  readonly task: TaskRow;
  readonly spec: TaskSpec;
  /** A crash cut the task's last attempt short. */
  readonly isRecovering: boolean;
  /** Aborted when whatever is under way must stop. */
  readonly signal: AbortSignal;
  readonly recorder: AttemptRecorder;
  readonly monitor: WatchdogMonitor;
  readonly steers: SteerQueue;
  readonly askPerson: DriverContext['askPerson'];
  record(): Readonly<TaskRecord>;
  /** Passes an event to the attempt's state machine, and starts the effects that follow from it. */
  dispatch(event: AttemptEvent): void;
}

const SIGN_OF_LIFE_MS = 200;

/** Some of errand's own work, such as copying, is silent and may take minutes. The ceiling still bounds it. */
export async function countingAsAlive<T>(
  { monitor }: AttemptContext,
  sign: string,
  work: () => Promise<T>,
): Promise<T> {
  const stayAlive = () => monitor.watchdog.begin(sign, monitor.now());
  const interval = setInterval(stayAlive, SIGN_OF_LIFE_MS);
  stayAlive();
  try {
    return await work();
  } finally {
    clearInterval(interval);
  }
}
