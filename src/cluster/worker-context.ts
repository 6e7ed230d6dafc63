import type { ErrandHandle } from '../compose/open-errand.ts';
import type { Registration } from '../config/projects/registry.ts';
import type { Access } from '../core/access.ts';
import type { Delegation } from '../core/delegation.ts';
import type { Environment } from '../core/settings.ts';
import type { TemporalConnection } from '../drivers/remote/connection.ts';

/** What a worker offers, and what all its activities share. */
export interface WorkerContext {
  name: string;
  projects: Registration[];
  pools: string[];
  slots: number;
  /** The most that any request gets. */
  access: Access;
  env: Environment;
  entrance: ErrandHandle;
  /** This machine's errand, as its user. It follows tasks and submits none. */
  errand: Delegation;
  connection: TemporalConnection;
  log(line: string): void;
}

/** What an activity uses of Temporal's context. */
export interface ActivityContext {
  workflowId: string;
  heartbeat(details?: Uint8Array): void;
  cancelled: AbortSignal;
  /** The cancellation is the caller's stop, and not a shutdown or a heartbeat that came too late. */
  isStop(): boolean;
}

/** One offer of one workflow. */
export interface TaskOffer {
  id: string;
  offer: number;
}

/** The name of the task here, which is also the key of its submission. */
export function taskNameOf({ id, offer }: TaskOffer): string {
  return `cluster:${id}:${offer}`;
}

export function offerOf(name: string | null): TaskOffer | undefined {
  const [, id, offer] = /^cluster:(.+):(\d+)$/.exec(name ?? '') ?? [];
  return id === undefined ? undefined : { id, offer: Number(offer) };
}
