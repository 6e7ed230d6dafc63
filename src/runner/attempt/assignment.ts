import type { Ending } from '../../core/outcome.ts';
import type { TaskRecord } from '../../core/record.ts';
import type { TaskSpec } from '../../core/task.ts';
import type { TaskRow } from '../../store/task-rows.ts';
import type { Host } from '../host.ts';
import type { Guard } from './guard.ts';
import type { Recorder } from './recorder.ts';
import type { Steering } from './steering.ts';

/** What an attempt gives to the part that does its work, here or through a worker. */
export interface Assignment {
  host: Host;
  task: TaskRow;
  spec: TaskSpec;
  record: TaskRecord;
  recorder: Recorder;
  guard: Guard;
  steering: Steering;
  recovering: boolean;
  signal: AbortSignal;
  end(ending: Ending): void;
}
