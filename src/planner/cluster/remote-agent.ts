import { relative } from 'node:path';
import { gzipSync } from 'node:zlib';
import { serves } from '../../config/cluster.ts';
import { foldName, sameName, suggest } from '../../config/names.ts';
import { type Cluster, type Destination, LARGEST_REQUEST_BYTES, type WorkerStatus } from '../../core/cluster.ts';
import { ErrandError, messageOf } from '../../core/errors.ts';
import type { CallOptions } from '../../core/requests.ts';
import type { AgentEntry } from '../../core/settings.ts';
import type { AddressListing, TaskSpec } from '../../core/task.ts';
import type { PlanningContext } from '../context.ts';
import { BUDGETS, type TaskInput, TREE_LIMITS } from '../layers.ts';
import { LIMITS, layerOf, resolveSettings } from '../settings.ts';

export const REMOTE = 'remote';

type Site = Pick<Destination, 'project' | 'folder'>;

/** Where a remote agent would work. Throws `agent_unavailable` unless a worker is there to take the task. */
export async function destinationOf(entry: AgentEntry, order: TaskInput, scope: PlanningContext): Promise<Destination> {
  const { name, pool } = entry;
  if ((pool === undefined) !== (order.kind === 'ask')) {
    const problem = pool ? 'is a pool, which takes delegated tasks and no asks' : 'needs a pool';
    throw new ErrandError('invalid_settings', `The remote agent ${name} ${problem}.`);
  }
  const cluster = requireCluster(scope);
  const workers = await scope.workers();
  const site = await siteOf(entry, order.cwd, workers, scope);
  const sender = { project: scope.own.project, isAgent: scope.isAgent, holdsSlot: Boolean(scope.parent?.projects) };
  const destination = { cluster, ...site, pool, sender };
  const serving = workers.filter((worker) => serves(worker, destination));
  if (serving.some(({ present }) => present)) return destination;
  throw new ErrandError('agent_unavailable', nobodyServes(destination, serving));
}

export function nobodyServes({ project, pool }: Pick<Destination, 'project' | 'pool'>, away: WorkerStatus[]): string {
  const what = pool ? `${project} in the pool ${pool}` : project;
  const names = away.slice(0, 5).map(({ name }) => name);
  const known = names.length > 0 ? ` Out of touch: ${names.join(', ')}.` : '';
  const command = `errand worker --project ${project}${pool ? ` --pool ${pool}` : ''}`;
  return `Nobody serves ${what}.${known} Run \`${command}\` on a machine that has it.`;
}

function requireCluster({ cluster }: PlanningContext): Cluster {
  if (cluster) return cluster;
  throw new ErrandError(
    'agent_unavailable',
    "A remote agent needs the setting `cluster`, in config.yaml in errand's home.",
  );
}

/** The same place in the worker's copy of the caller's project, so that the wrong repository is never edited. */
async function siteOf(entry: AgentEntry, cwd: string, workers: WorkerStatus[], scope: PlanningContext): Promise<Site> {
  const { project: registered, top } = scope.locate(cwd);
  const own = registered?.name ?? (await scope.projectSettings(cwd)).name;
  if (own !== undefined && sameName(own, entry.project ?? own)) {
    return { project: own, folder: entry.pool ? relative(top ?? cwd, cwd) : '' };
  }
  if (entry.project !== undefined) return { project: entry.project, folder: '' };

  const pool = entry.pool ?? '';
  const members = workers.filter(({ present, pools }) => present && pools.some((each) => sameName(each, pool)));
  const projects = [...new Set(members.flatMap((worker) => worker.projects.map(({ name }) => name)))];
  if (projects[0] === undefined) {
    const advice = suggest(pool, [...new Set(workers.flatMap(({ present, pools }) => (present ? pools : [])))]);
    throw new ErrandError('agent_unavailable', `Nobody serves the pool ${pool}. ${advice}`.trim());
  }
  if (projects.length === 1 && top === undefined) return { project: projects[0], folder: '' };
  throw new ErrandError(
    'cwd_required',
    `${cwd} is in no registered project, and the pool ${pool} works in ${projects.join(', ')}. ` +
      `Register the folder under one of those names, or set project in the entry of ${entry.name}.`,
  );
}

/** The addresses that the cluster's workers offer. A project of this machine hides a remote one of its name. */
export async function remoteAddresses(scope: PlanningContext): Promise<AddressListing[]> {
  const workers = await scope.workers();
  const listings = new Map<string, AddressListing>();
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
export function listableAddresses(scope: PlanningContext): Promise<AddressListing[]> {
  return remoteAddresses(scope).catch((error: unknown) => [failed('cluster', null, messageOf(error))]);
}

function listingsOf(worker: WorkerStatus, { name, agents }: WorkerStatus['projects'][number]): AddressListing[] {
  return agents.map(({ address, description, ...state }) =>
    worker.present
      ? { address, description, remoteState: state }
      : failed(address, description, nobodyServes({ project: name }, [worker])),
  );
}

function failed(address: string, description: string | null, message: string): AddressListing {
  return {
    address,
    description,
    unserved: true,
    remoteState: { state: 'failed', kind: null, message, queued: 0 },
  };
}

/** Room for all of a request that is not its text. */
const ENVELOPE_BYTES = 20_000;

/** Settles what the remote tasks of one call take along, and refuses those that could not travel. */
export function withTravelTerms(specs: TaskSpec[], batch: CallOptions, parent: TaskSpec | undefined): TaskSpec[] {
  return specs.map((spec) => {
    if (![spec.agent, ...spec.fallbacks].some((agent) => agent.remote)) return spec;
    if (spec.agent.remote) requireSendable(spec);
    const limits = chosenLimits(spec);
    // Machines cannot draw on one account, so each task gets an equal part of every budget above it.
    for (const key of BUDGETS) {
      const shared = Math.min(batch[key] ?? Infinity, parent?.settings[key] ?? Infinity) / specs.length;
      const share = Math.min(spec.settings[key] ?? Infinity, shared);
      if (share < Infinity) limits[key] = key === 'max_tokens' ? Math.max(1, Math.floor(share)) : share;
    }
    return { ...spec, limits };
  });
}

/** A worktree takes over the work of the tasks that it comes after, and only this machine's worktrees can. */
export function refuseInheritedWork(specs: TaskSpec[]): void {
  const heir = specs.find((spec) => spec.agent.remote && spec.worktree && spec.after.some((at) => specs[at]?.worktree));
  if (!heir) return;
  throw new ErrandError(
    'unsupported',
    `A worktree of ${heir.agent.name} is made on another machine, so it cannot start from the work of an earlier task. ` +
      'Run the later task here, or make the two one task.',
  );
}

/** A limit that nobody here has set is left to the worker's settings. Those of the whole tree always travel. */
function chosenLimits({ kind, settings, chosen }: TaskSpec): CallOptions {
  const [own, usual] = [layerOf(settings), layerOf(resolveSettings([], settings.max_processes))];
  const always: readonly string[] = kind === 'ask' ? TREE_LIMITS : [...TREE_LIMITS, 'max_depth'];
  const keys = LIMITS.filter((key) => always.includes(key) || own[key] !== usual[key] || chosen[key] !== undefined);
  return Object.fromEntries(keys.map((key) => [key, own[key]]));
}

function requireSendable({ goal, context, verify, outputSchema, resumes }: TaskSpec): void {
  const text = Buffer.from(JSON.stringify([goal, context, verify, outputSchema, resumes]));
  const room = LARGEST_REQUEST_BYTES - ENVELOPE_BYTES;
  if (text.length <= room || gzipSync(text).length <= room) return;
  throw new ErrandError(
    'limit_exceeded',
    `Even compressed, this task is over the ${LARGEST_REQUEST_BYTES / 1e6} MB that can be sent to another machine. ` +
      'Put the material in the project, and name its file.',
  );
}
