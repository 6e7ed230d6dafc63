import type { Entrance } from '../compose/entrance.ts';
import type { Registration } from '../config/projects/registry.ts';
import type { Access } from '../core/access.ts';
import type { Delegation } from '../core/delegation.ts';
import type { Environment } from '../core/settings.ts';
import type { Connection } from '../drivers/remote/connection.ts';

/** What a worker offers, and what all its activities share. */
export interface Station {
  name: string;
  projects: Registration[];
  pools: string[];
  slots: number;
  /** The most that any request gets. */
  access: Access;
  env: Environment;
  entrance: Entrance;
  /** This machine's errand, as its user. It follows tasks and submits none. */
  errand: Delegation;
  connection: Connection;
  log(line: string): void;
}

/** What an activity uses of Temporal's context. */
export interface Activity {
  workflowId: string;
  heartbeat(details?: Uint8Array): void;
  cancelled: AbortSignal;
  /** The cancellation is the caller's stop, and not a shutdown or a heartbeat that came too late. */
  isStop(): boolean;
}

/** One offer of one workflow. */
export interface Ticket {
  id: string;
  offer: number;
}

/** The name of the task here, which is also the key of its submission. */
export function nameOf({ id, offer }: Ticket): string {
  return `cluster:${id}:${offer}`;
}

export function ticketOf(name: string | null): Ticket | undefined {
  const [, id, offer] = /^cluster:(.+):(\d+)$/.exec(name ?? '') ?? [];
  return id === undefined ? undefined : { id, offer: Number(offer) };
}
