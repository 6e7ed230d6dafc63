// What errand stores and exchanges about a cluster. A reader who uses no cluster can skip this folder.
import type { Outcome } from '../outcome.ts';

/** How to reach a Temporal server. It is stored with tasks, so it holds no secret. */
export interface Cluster {
  address: string;
  namespace: string;
  /** `ca`, `cert` and `key` are absolute paths. */
  tls?: boolean | { ca?: string; cert?: string; key?: string; server_name?: string };
  api_key_env?: string;
  /** How long a worker may be away before its tasks are given up, in milliseconds. */
  lost_after: number;
}

/** Where a remote agent works: in a project that some worker serves. */
export interface Destination {
  cluster: Cluster;
  project: string;
  /** The task's folder, relative to the project's top. */
  folder: string;
  /** The pool of workers that may take the task. Absent for an ask, which goes to whoever serves the project. */
  pool?: string;
  sender: Sender;
}

/** Who sends a task to a worker. The worker needs this to apply the project's `accept_from`, and to count its slots. */
export interface Sender {
  project?: string;
  isAgent: boolean;
  /** The sender is itself a task that occupies one of a worker's slots. */
  holdsSlot?: boolean;
}

/** What a worker tells the cluster about itself. */
export interface WorkerStatus {
  name: string;
  /** The worker's heartbeat still arrives. */
  present: boolean;
  pools: string[];
  /** The names of the settings that it reads in a request. A worker of an earlier release does not say. */
  reads?: string[];
  projects: { name: string; agents: RemoteAgent[] }[];
}

/** A named agent of a worker, and its state there. */
export interface RemoteAgent {
  address: string;
  description: string | null;
  state: 'idle' | 'working' | 'waiting' | 'failed';
  kind: 'ask' | 'delegate' | null;
  message: string | null;
  queued: number;
}

/** What the caller's machine keeps about a task that a worker runs. */
export interface RemoteRecord extends Pick<Outcome, 'worker' | 'descendants' | 'tries'> {
  /** The `seq` of the last entry of the worker's transcript that is stored here. */
  cursor: number;
  /** The task's id on the worker. */
  task?: string;
  /** How much of the spending on this worker has already been added to the task's record. */
  counted?: Pick<Outcome, 'tokens' | 'cost_usd'>;
  /** Where the worktree's changes are, if they fit no checkout here. */
  patchFile?: string;
}

/** Temporal takes payloads of 2 MB, its own wrapping included. */
export const LARGEST_REQUEST_BYTES = 1_900_000;
