import { foldName, sameName } from '../../config/names.ts';
import type { WorkerStatus } from '../../core/cluster.ts';
import { messageOf } from '../../core/errors.ts';
import type { Listing } from '../../core/task.ts';
import type { Scope } from '../scope.ts';
import { nobodyServes } from './destination.ts';

/** The addresses that the cluster's workers offer. A project of this machine hides a remote one of its name. */
export async function remoteAddresses(scope: Scope): Promise<Listing[]> {
  const workers = await scope.workers();
  const listings = new Map<string, Listing>();
  for (const worker of workers.toSorted((a, b) => Number(b.present) - Number(a.present))) {
    for (const project of worker.projects) {
      if (scope.projects.some(({ name }) => sameName(name, project.name))) continue;
      for (const listing of listingsOf(worker, project)) {
        if (!listings.has(foldName(listing.address))) listings.set(foldName(listing.address), listing);
      }
    }
  }
  return [...listings.values()].sort((a, b) => a.address.localeCompare(b.address));
}

/** A cluster that cannot be reached hides no local address: it is listed as one that has failed. */
export function listableAddresses(scope: Scope): Promise<Listing[]> {
  return remoteAddresses(scope).catch((error: unknown) => [failed('cluster', null, messageOf(error))]);
}

function listingsOf(worker: WorkerStatus, { name, agents }: WorkerStatus['projects'][number]): Listing[] {
  return agents.map(({ address, description, ...state }) =>
    worker.present
      ? { address, description, remoteState: state }
      : failed(address, description, nobodyServes({ project: name }, [worker])),
  );
}

function failed(address: string, description: string | null, message: string): Listing {
  return {
    address,
    description,
    unserved: true,
    remoteState: { state: 'failed', kind: null, message, queued: 0 },
  };
}
