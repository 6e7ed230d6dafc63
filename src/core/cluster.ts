import type { Outcome } from './outcome.ts';

/** How to reach a Temporal server. It is stored with tasks, so it holds no secret. */
export interface Cluster {
  address: string;
  namespace: string;
  /** The files are absolute paths. */
  tls?: boolean | { ca?: string; cert?: string; key?: string; server_name?: string };
  api_key_env?: string;
  /** How long a worker may be away before its tasks are given up, in milliseconds. */
  lost_after: number;
}

/** Where a remote agent works: in a project that some worker serves. */
export interface Destination {
  cluster: Cluster;
  project: string;
  /** Relative to the project's top. */
  folder: string;
  /** Absent for an ask. */
  pool?: string;
  sender: Sender;
}

/** Who sends a task to a worker, as its project's `accept_from` and its slots need to know. */
export interface Sender {
  project?: string;
  isAgent: boolean;
  /** It is itself work that a worker has taken. */
  holdsSlot?: boolean;
}

/** What a worker tells the cluster about itself. */
export interface WorkerStatus {
  name: string;
  /** Its heartbeat still arrives. */
  present: boolean;
  pools: string[];
  projects: { name: string; agents: RemoteAgent[] }[];
}

/** A named agent of a worker, and how it stands there. */
export interface RemoteAgent {
  address: string;
  description: string | null;
  state: 'idle' | 'working' | 'waiting' | 'failed';
  kind: 'ask' | 'delegate' | null;
  message: string | null;
  queued: number;
}

/** What the caller's machine keeps about a task that a worker carries. */
export interface RemoteRecord extends Pick<Outcome, 'worker' | 'descendants'> {
  /** The last entry of that worker's transcript that is stored here. */
  cursor: number;
  /** Its id on that worker. */
  task?: string;
  /** How much of that worker's spending is in the record. */
  counted?: Pick<Outcome, 'tokens' | 'cost_usd'>;
  /** Where the worktree's changes are, if they fit no checkout here. */
  patchFile?: string;
}

/** Temporal takes payloads of 2 MB, its own wrapping included. */
export const LARGEST_REQUEST_BYTES = 1_900_000;
