import type { Access } from '../../core/access.ts';
import type { Sender } from '../../core/cluster.ts';
import type { ErrorCode } from '../../core/errors.ts';
import type { JsonObject } from '../../core/json.ts';
import type { Outcome } from '../../core/outcome.ts';
import type { Placement, RemoteProgress, WorktreePatch } from '../../core/relay.ts';
import type { CallOptions } from '../../core/requests.ts';
import type { Lineage, TaskKind } from '../../core/task.ts';

// What callers, workflows and workers say to each other. Machines are upgraded one by one, so fields are only ever
// added. Workflow code imports this file, so it may import nothing but types.

/** Raised for a change that an older worker must refuse. */
export const PROTOCOL = 1;

/** Every worker runs workflow tasks, so that a lost one is noticed by those that are left. */
export const WORKFLOW_QUEUE = 'errand/workflows';
export const TASK_WORKFLOW = 'errandTask';
export const WORKER_WORKFLOW = 'errandWorker';

export const workerQueue = (worker: string) => `errand/worker/${worker}`;
export const workerWorkflowId = (worker: string) => `errand-worker-${worker}`;

/** How often a worker sends a heartbeat, and a caller reads it. A stop travels in the reply to one. */
export const HEARTBEAT_MS = 1000;

/** JSON, compressed. A workflow passes parcels on without opening them. */
export type PackedJson = Uint8Array;

/** All that a workflow knows of its task. */
export interface Routing {
  queue: string;
  /** The worker that has the conversation, and so is asked first. */
  preferred?: string;
  /** It changes nothing, so a peer may begin it again. */
  isRepeatable: boolean;
  lostAfterMs: number;
}

/** It names no program, server, key or absolute path: those are the worker's to choose. */
export interface RemoteRequest {
  protocol: number;
  kind: TaskKind;
  project: string;
  folder: string;
  pool?: string;
  ask?: { agent: string; from: string; fresh: boolean };
  goal: string;
  context?: string;
  sender: Sender;
  machine: string;
  lineage: Lineage;
  access: Access;
  needsSandbox: boolean;
  limits: CallOptions;
  checks: { worktree?: boolean; verify?: string; output_schema?: JsonObject } & Pick<
    CallOptions,
    'worktree_dependencies' | 'worktree_include' | 'worktree_setup'
  >;
  /** The worker that had this conversation last. */
  seat?: Placement;
  resumes?: { message?: string; lastText: string };
}

/** Which of a workflow's offers a worker has taken. Only the latest one counts. */
export interface Claim {
  worker: string;
  offer: number;
}

/** From the caller to the worker, while the task runs. */
export type MessageToWorker = { steer: string } | { task: string; stored: number };

/** A heartbeat's details. Its entries are those from `after` on, until the caller says that it has stored them. */
export interface TaskHeartbeat extends RemoteProgress {
  after: number;
  /** When the worker took the task up, this time. */
  since: number;
  /** Tells one heartbeat from the next. */
  at: number;
}

export type TaskResult =
  | { news: RemoteProgress; outcome: Outcome; shipment?: WorktreePatch }
  | { worker: string; refusal: { code: ErrorCode; message: string } };

/** A result, of which all but the last piece have gone ahead as `piece` signals under this label. */
export interface ChunkedResult {
  label: string;
  pieces: number;
  /** Base64, since it travels inside JSON. */
  last: string;
}

export interface WorkflowResult {
  delivery?: ChunkedResult;
  /** The workers that were given up, in order. */
  lost: string[];
}

export interface Activities {
  carry(offer: number, request: PackedJson): Promise<ChunkedResult | null>;
  deliver(letter: PackedJson, to: { id: string; offer: number }): Promise<void>;
  attend(): Promise<void>;
}

// FORWARD

export type { PackedJson as Parcel }; // FORWARD

// FORWARD

export type { RemoteRequest as Request }; // FORWARD
