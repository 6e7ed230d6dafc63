import { type ExitReason, isLive, STATUS_OF_REASON, type Status } from './outcome.ts';

/**
 * A task's status in the store, and the number of its current attempt. Every write names the attempt that makes it, so
 * an attempt that has been replaced by a later one can change nothing.
 */
export interface TaskState {
  status: Status;
  attempt: number;
}

export type StatusChange =
  | { type: 'start' }
  /** A restarted runner takes over from the one that died. */
  | { type: 'recover' }
  /** Back to the queue, to wait out a quota or to change agents. */
  | { type: 'requeue'; attempt: number }
  | { type: 'end'; attempt: number; reason: ExitReason };

/** The state after a change, or `undefined` if the change comes too late because another came first. */
export function advance(state: TaskState, change: StatusChange): TaskState | undefined {
  const next = state.attempt + 1;
  switch (change.type) {
    case 'start':
      return state.status === 'queued' ? { status: 'running', attempt: next } : undefined;
    case 'recover':
      return state.status === 'running' ? { status: 'running', attempt: next } : undefined;
    case 'requeue':
      return mayWrite(state, change.attempt) ? { status: 'queued', attempt: next } : undefined;
    case 'end':
      return mayWrite(state, change.attempt)
        ? { status: STATUS_OF_REASON[change.reason], attempt: state.attempt }
        : undefined;
  }
}

/** Whether `attempt` is still the task's current attempt. */
export function mayWrite(state: TaskState, attempt: number): boolean {
  return isLive(state.status) && state.attempt === attempt;
}
