import type { Access } from '../../core/access.ts';
import type { Placement, RemoteProgress, WorktreePatch } from '../../core/cluster/remote-task.ts';
import type { Sender } from '../../core/cluster/types.ts';
import type { ErrorCode } from '../../core/errors.ts';
import type { Outcome } from '../../core/outcome.ts';
import type { CallOptions } from '../../core/requests.ts';
import type { Lineage, TaskKind } from '../../core/task.ts';

// What a caller, Temporal's workflows and a worker send to each other. Machines are upgraded one by one, so fields and
// activities are only ever added, and never renamed. This file is bundled into Temporal's sandbox with the workflows,
// so it may import nothing but types.

/** The protocol's version. Raise it for a change that an older worker must refuse. */
export const PROTOCOL = 1;

/** Every worker runs workflow code from this queue, so that the remaining workers notice when a worker is lost. */
export const WORKFLOW_QUEUE = 'errand/workflows';
export const TASK_WORKFLOW = 'errandTask';
export const WORKER_WORKFLOW = 'errandWorker';

/** The queue for activities that must run on one particular worker. */
export const workerQueue = (worker: string) => `errand/worker/${worker}`;
export const workerWorkflowId = (worker: string) => `errand-worker-${worker}`;

/**
 * How often a worker sends a heartbeat, and a caller reads it. A stop reaches the worker in the response to a
 * heartbeat.
 */
export const HEARTBEAT_MS = 1000;

/** Compressed JSON, as `pack` writes it. A workflow passes these bytes on without reading them. */
export type PackedJson = Uint8Array;

/** All that a workflow knows about its task. */
export interface Routing {
  queue: string;
  /** The worker that is offered the task first, because it has the conversation or reads settings that others drop. */
  preferred?: string;
  /** The task cannot change anything, so another worker may start it again if the first worker is lost. */
  isRepeatable: boolean;
  lostAfterMs: number;
}

/**
 * A task as it is sent to a worker. It names no program, server, key or absolute path, because the worker chooses
 * those.
 */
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
  /** Every travelling setting that is not a limit. The settings table says which those are. */
  checks: CallOptions;
  /** Where the last task of this conversation ran. */
  seat?: Placement;
  resumes?: { message?: string; lastText: string };
}

/**
 * A worker's bid to run a task. A workflow may offer its task several times, and only its latest offer can be claimed.
 */
export interface Claim {
  worker: string;
  offer: number;
}

/**
 * Sent by the caller while the task runs: a steer, or a receipt that acknowledges the transcript up to entry `stored`.
 */
export type MessageToWorker = { steer: string } | { task: string; stored: number };

/**
 * The progress that a worker attaches to a heartbeat. Each heartbeat replaces the previous one, so `entries` repeats
 * the transcript until the caller acknowledges it.
 */
export interface TaskHeartbeat extends RemoteProgress {
  /** The last transcript entry that the caller has acknowledged. */
  after: number;
  /** When the worker started to follow the task. This changes when the worker is restarted. */
  since: number;
  /** When the progress was read, so that the caller can skip a heartbeat that it has already seen. */
  at: number;
}

/**
 * An outcome with the last progress (`news`) and the worktree's changes (`shipment`), or the worker's refusal. `reads`
 * is as in `WorkerStatus`.
 */
export type TaskResult =
  | { news: RemoteProgress; outcome: Outcome; shipment?: WorktreePatch; reads?: string[] }
  | { worker: string; refusal: { code: ErrorCode; message: string } };

/**
 * A packed `TaskResult`, cut into chunks. All but the last chunk were sent earlier, as `piece` signals with this label.
 */
export interface ChunkedResult {
  label: string;
  /** The number of chunks, including the last. */
  pieces: number;
  /** The last chunk, in base64 because it travels inside JSON. */
  last: string;
}

export interface WorkflowResult {
  /** Absent if no worker finished the task. */
  delivery?: ChunkedResult;
  /** The workers that claimed the task and were then lost, in order. */
  lost: string[];
}

/** The activities that every worker registers. Workflow histories store these names. */
export interface Activities {
  /** Claims a task and follows it to its result. Returns `null` if the claim is refused. */
  carry(offer: number, request: PackedJson): Promise<ChunkedResult | null>;
  /** Hands a `MessageToWorker` to the worker that runs the task. */
  deliver(message: PackedJson, to: { id: string; offer: number }): Promise<void>;
  /** Publishes the worker's status in heartbeats, for as long as the worker runs. */
  attend(): Promise<void>;
}
