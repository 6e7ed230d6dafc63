import { oneLine, shortId } from './text.ts';

export interface LandRequest {
  /** Tasks or batches, in the order in which they are to land. */
  ids: string[];
  /** The branch to make or extend. Default: `errand/land-SHORT_ID`, after the first id. */
  branch?: string;
  /** Where a new branch starts. Default: `HEAD`. */
  onto?: string;
  /** A shell command to run after each piece, instead of the pieces' own checks. */
  verify?: string;
  /** Send a piece that cannot land back to its agent, and then try it once more. */
  resolve?: boolean;
  /** Merge and check as usual, but make no branch and no commit. */
  dry_run?: boolean;
  /** The `digest` of each diff that was reviewed, by its `task_id`. Work that has changed since is not landed. */
  digests?: Record<string, string>;
}

export interface LandOptions {
  /** Ends the landing. The pieces that are on the branch by then stay there. */
  signal?: AbortSignal;
  onProgress?(progress: LandProgress): void;
}

export interface LandProgress {
  task_id: string;
  /** The piece's place in the queue, from 1 to `total`. */
  position: number;
  total: number;
  /** What is being done with the piece, such as `checking: npm test`. */
  step: string;
  /** Set once the piece has been dealt with. */
  result?: LandResult;
}

export const LAND_STATES = ['landed', 'conflict', 'check_failed', 'unchanged', 'skipped', 'failed'] as const;

/** What became of one piece of work. */
export interface LandResult {
  /** The piece's latest task. */
  task_id: string;
  /** The task's name, or else its goal on one line. */
  title: string;
  state: (typeof LAND_STATES)[number];
  /** The piece's commits on the branch, oldest first. */
  commits: string[];
  /** The changed files; for a conflict, those that conflict. */
  files: string[];
  message: string;
  /** For a conflict: each file's conflicting lines, between git's markers. */
  hunks?: string;
  /** The output of the check or hook that failed. */
  output?: string;
  /** The command that deals with a piece that was left out. */
  next?: string;
}

export interface LandOutcome {
  branch: string;
  /** In input order. A piece that was not named stands before the one that needs it, or after its lead. */
  results: LandResult[];
  /** Commands that would review, push or merge the branch. Empty if nothing has landed on it. */
  next: string[];
}

export function isLeftOut({ state }: LandResult): boolean {
  return state === 'conflict' || state === 'check_failed' || state === 'failed';
}

/** How a landing stands, on one line. */
export function describeLanding(progress: LandProgress | undefined): string {
  if (!progress) return 'landing';
  const { position, total, task_id, step, result } = progress;
  return `${position} of ${total}; ${shortId(task_id)}: ${result?.state ?? oneLine(step.replace(/\p{Cc}/gu, ' '), 120)}`;
}
