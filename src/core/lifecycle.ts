import { type ExitReason, isLive, STATUS_OF_REASON, type Status } from './outcome.ts';

/** An attempt is one stretch of running. Its number fences every write, so a superseded attempt changes nothing. */
export interface TaskState {
  status: Status;
  attempt: number;
}

export type Move =
  | { type: 'start' }
  /** A restarted runner takes over from the one that died. */
  | { type: 'recover' }
  /** Back to the queue, to wait out a quota or to change agents. */
  | { type: 'requeue'; attempt: number }
  | { type: 'end'; attempt: number; reason: ExitReason };

/** The state after a move, or `undefined` if the move comes too late: the first cause wins. */
export function advance(state: TaskState, move: Move): TaskState | undefined {
  const next = state.attempt + 1;
  switch (move.type) {
    case 'start':
      return state.status === 'queued' ? { status: 'running', attempt: next } : undefined;
    case 'recover':
      return state.status === 'running' ? { status: 'running', attempt: next } : undefined;
    case 'requeue':
      return holds(state, move.attempt) ? { status: 'queued', attempt: next } : undefined;
    case 'end':
      return holds(state, move.attempt) ? { status: STATUS_OF_REASON[move.reason], attempt: state.attempt } : undefined;
  }
}

/** The fence: whether this attempt may still write. */
export function holds(state: TaskState, attempt: number): boolean {
  return isLive(state.status) && state.attempt === attempt;
}
