import type { ErrandHandle } from '../compose/open-errand.ts';
import type { Registration } from '../config/projects/registry.ts';
import type { Access } from '../core/access.ts';
import type { DelegationApi } from '../core/delegation.ts';
import type { Environment } from '../core/settings.ts';
import type { TemporalConnection } from '../drivers/remote/connection.ts';

/** What a worker serves, and what all its activities share. */
export interface WorkerContext {
  name: string;
  projects: Registration[];
  pools: string[];
  slots: number;
  /** The most access that any request gets. */
  access: Access;
  env: Environment;
  /** This machine's errand. */
  errand: ErrandHandle;
  /** Acts as this machine's user, to follow, steer and stop tasks. Requests are submitted as their remote callers. */
  delegation: DelegationApi;
  connection: TemporalConnection;
  log(line: string): void;
}

/** The part of Temporal's activity context that errand uses. */
export interface ActivityContext {
  workflowId: string;
  heartbeat(details?: Uint8Array): void;
  cancelled: AbortSignal;
  /** Whether the caller's stop cancelled the activity. A shutdown or a late heartbeat also cancels it. */
  wasStoppedByCaller(): boolean;
}

/** One offer of a task to the workers. A workflow offers its task again, for example after losing a worker. */
export interface TaskOffer {
  /** The workflow's id. */
  id: string;
  /** The offer's number, counted from 1. */
  offer: number;
}

/**
 * The name of the local task that runs an offer. It is also the submission's key, so a repeat starts no second task.
 */
export function taskNameOf({ id, offer }: TaskOffer): string {
  return `cluster:${id}:${offer}`;
}

/** The reverse of `taskNameOf`. Undefined for a task that did not come from the cluster. */
export function offerOf(taskName: string | null): TaskOffer | undefined {
  const [, id, offer] = /^cluster:(.+):(\d+)$/.exec(taskName ?? '') ?? [];
  return id === undefined ? undefined : { id, offer: Number(offer) };
}
