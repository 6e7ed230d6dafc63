import type { Destination, RemoteRecord } from './cluster.ts';
import type { LogEntry } from './events.ts';
import type { Json } from './json.ts';
import type { Ending, Outcome } from './outcome.ts';
import type { Environment } from './settings.ts';
import type { TaskSpec } from './task.ts';
import type { Phase, TaskSummary } from './views.ts';

/** What a driver gets that has another machine's errand do the whole task: its turns, its checks and its watchdog. */
export interface RemoteTaskContext {
  /** What the cluster calls the task. */
  id: string;
  spec: TaskSpec;
  destination: Destination;
  env: Environment;
  home: string;
  /** The reports of the tasks that this one comes after. */
  dependencies: { name: string; text: string }[];
  /** The `seat` of this conversation's last task. */
  session: Json | undefined;
  /** Set when a crash cut an attempt short, with what that one had stored. */
  recovered: { earlier: RemoteRecord | undefined } | undefined;
  /** Aborted when the task is ended from outside. The relay then passes that on, and settles within bounds. */
  signal: AbortSignal;
  /** The cluster has the task. */
  onAccepted(): Promise<void>;
  /** Why no news can come just now. */
  onWaiting(phase: Phase, step: string): void;
  /** Gives the last entry of that seat's transcript that is safely stored. */
  onProgress(progress: RemoteProgress): Promise<number>;
  warn(text: string): void;
}

export interface RemoteTask {
  /** Never rejects. */
  ended: Promise<RemoteTaskEnd>;
  /** Sends a steer on its way, once for each `id`. The transcript shows whether the agent got it. */
  steer(text: string, id: number): void;
}

/** Which worker has a task, and under which id of its own. */
export type Placement = { worker: string; task: string };

export interface RemoteProgress {
  seat: Placement;
  /** They may repeat entries that were told before. */
  entries: LogEntry[];
  standing?: Pick<TaskSummary, 'phase' | 'step' | 'last_sign' | 'quiet_seconds' | 'window_seconds'>;
  spent: Pick<Outcome, 'tokens' | 'cost_usd' | 'descendants'>;
}

/** A worktree's changes, on their way to another machine. */
export interface WorktreePatch {
  /** A binary patch, one character a byte. */
  patch: string;
  /** The commit that it applies to. */
  base: string;
  /** The first commits of its history, by which another clone is recognised. */
  roots: string[];
}

export type RemoteTaskEnd =
  /** The worker's own outcome. The rest of the transcript has been told. */
  | { type: 'outcome'; outcome: Outcome; shipment?: WorktreePatch }
  /** No outcome will come. */
  | { type: 'ending'; ending: Ending };
