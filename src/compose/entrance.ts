import type { Delegation } from '../core/delegation.ts';
import type { Caller } from '../core/task.ts';

/** How a front door describes its caller. Without an `id`, each `as` is a caller of its own. */
export type Visitor = Omit<Caller, 'id' | 'task'> & { id?: string };

/** A front door's way into errand: the store, or from inside a task, that task's runner. */
export interface Entrance {
  /** Set inside a task. Every caller then acts as that task, and a visitor can only narrow its rights. */
  taskId: string | undefined;
  as(visitor: Visitor): Delegation;
  /** Starts the runner ahead of the first submission, so that the two start-ups overlap. */
  warmUp(): void;
  /** Prunes old records. Refused inside a task. */
  gc(limits?: { maxAgeMs?: number; maxBytes?: number }): Promise<{ tasks_removed: number; bytes: number }>;
  /** Stops the tasks that run in this process, and takes no more of them. */
  stopInProcess(): Promise<void>;
  /** Lets go of the store and the runner. Detached work goes on. */
  close(): Promise<void>;
}
