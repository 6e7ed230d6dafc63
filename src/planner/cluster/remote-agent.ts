// What the planner does for an agent that works on another machine: it finds a worker's project, lists the workers'
// addresses, and decides what a task takes along. Nothing here matters without a cluster.

import { relative } from 'node:path';
import { gzipSync } from 'node:zlib';
import { serves } from '../../config/cluster.ts';
import { foldName, sameName, suggest } from '../../config/names.ts';
import { MAIN } from '../../config/projects.ts';
import { type Cluster, type Destination, LARGEST_REQUEST_BYTES, type WorkerStatus } from '../../core/cluster/types.ts';
import { ErrandError, messageOf } from '../../core/errors.ts';
import type { CallOptions } from '../../core/requests.ts';
import { only, TRAVELLING_LIMITS, TREE_LIMITS, valueIn } from '../../core/settings/lists.ts';
import { asLayer, isDefault } from '../../core/settings/values.ts';
import type { Agent, AgentEntry } from '../../core/settings.ts';
import type { AddressListing, TaskSpec } from '../../core/task.ts';
import { MODEL_KEYS } from '../agent/model.ts';
import type { PlanningContext } from '../context.ts';
import { BUDGETS, firstOf, type TaskInput } from '../layers.ts';

/** The name of the driver that sends tasks to workers. */
export const REMOTE = 'remote';

/** Room for everything in a request apart from its text. */
const ENVELOPE_BYTES = 20_000;

/** A place in a worker's copy of a project. */
type Site = Pick<Destination, 'project' | 'folder'>;

/** Throws `agent_unavailable` unless a worker is there to take the task. `calls` are those that chose this agent. */
export async function prepareRemoteAgent(
  entry: AgentEntry,
  { input, calls }: { input: TaskInput; calls: CallOptions[] },
  planning: PlanningContext,
): Promise<Agent> {
  const key = MODEL_KEYS.find((each) => firstOf(calls, each) !== undefined);
  if (key) {
    const reason = `${entry.name} is on another machine, whose own settings choose its model and server`;
    throw new ErrandError('invalid_input', `${reason}. Leave ${key} out.`);
  }
  const remote = await destinationOf(entry, input, planning);
  return { ...(await planning.prepare({ entry, cwd: input.cwd })), remote };
}

async function destinationOf(entry: AgentEntry, input: TaskInput, planning: PlanningContext): Promise<Destination> {
  const { name, pool } = entry;
  if ((pool === undefined) !== (input.kind === 'ask')) {
    const problem = pool ? 'is a pool, which takes delegated tasks and no asks' : 'needs a pool';
    throw new ErrandError('invalid_settings', `The remote agent ${name} ${problem}.`);
  }
  const cluster = requireCluster(planning);
  const workers = await planning.workers();
  const site = await siteOf(entry, input.cwd, workers, planning);
  const sender = {
    project: planning.own.project,
    isAgent: planning.isAgent,
    holdsSlot: Boolean(planning.parent?.projects),
  };
  const destination = { cluster, ...site, pool, sender };
  const serving = workers.filter((worker) => serves(worker, destination));
  if (serving.some(({ present }) => present)) return destination;
  throw new ErrandError('agent_unavailable', nobodyServes(destination, serving));
}

function nobodyServes({ project, pool }: Pick<Destination, 'project' | 'pool'>, away: WorkerStatus[]): string {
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

/** Finds the caller's folder in the worker's copy of the same project, so that the wrong repository is never edited. */
async function siteOf(
  entry: AgentEntry,
  cwd: string,
  workers: WorkerStatus[],
  planning: PlanningContext,
): Promise<Site> {
  const { project: registered, top } = planning.locate(cwd);
  const own = registered?.name ?? (await planning.projectSettings(cwd)).name;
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

/**
 * The addresses that the cluster's workers offer. A project of this machine hides a remote project of the same name.
 */
export async function remoteAddresses(planning: PlanningContext): Promise<AddressListing[]> {
  const workers = await planning.workers();
  const listings = new Map<string, AddressListing>();
  for (const worker of workers.toSorted((a, b) => Number(b.present) - Number(a.present))) {
    for (const project of worker.projects) {
      if (planning.projects.some(({ name }) => sameName(name, project.name))) continue;
      for (const listing of listingsOf(worker, project)) {
        if (!listings.has(foldName(listing.address))) listings.set(foldName(listing.address), listing);
      }
    }
  }
  return [...listings.values()].sort((a, b) => a.address.localeCompare(b.address));
}

/** The entry of the agent at one of those addresses. */
export function remoteAgentAt(address: string): AgentEntry {
  const [project, name = MAIN] = address.split('/');
  return { name, driver: REMOTE, project };
}

/** A cluster that cannot be reached is listed as one failed address, so that the local addresses are still shown. */
export function listRemoteAddresses(planning: PlanningContext): Promise<AddressListing[]> {
  return remoteAddresses(planning).catch((error: unknown) => [failedListing('cluster', null, messageOf(error))]);
}

function listingsOf(worker: WorkerStatus, { name, agents }: WorkerStatus['projects'][number]): AddressListing[] {
  return agents.map(({ address, description, ...state }) =>
    worker.present
      ? { address, description, remoteState: state }
      : failedListing(address, description, nobodyServes({ project: name }, [worker])),
  );
}

function failedListing(address: string, description: string | null, message: string): AddressListing {
  return {
    address,
    description,
    unserved: true,
    remoteState: { state: 'failed', kind: null, message, queued: 0 },
  };
}

/** Adds the limits that each remote task of a batch takes to its worker. Refuses a task that is too large to send. */
export function withLimitsForWorkers(specs: TaskSpec[], batch: CallOptions, parent: TaskSpec | undefined): TaskSpec[] {
  return specs.map((spec) => {
    if (![spec.agent, ...spec.fallbacks].some((agent) => agent.remote)) return spec;
    if (spec.agent.remote) requireSendable(spec);
    const limits = travellingLimits(spec);
    // Machines cannot share a running total, so each task gets an equal part of its batch's and its parent's budget.
    for (const key of BUDGETS) {
      const shared = Math.min(batch[key] ?? Infinity, parent?.settings[key] ?? Infinity) / specs.length;
      const share = Math.min(spec.settings[key] ?? Infinity, shared);
      if (share < Infinity) limits[key] = key === 'max_tokens' ? Math.max(1, Math.floor(share)) : share;
    }
    return { ...spec, limits };
  });
}

/** A worktree starts from the changes of the tasks that it comes after, which a worker's worktree cannot do. */
export function refuseRemoteWorktreeChains(specs: TaskSpec[]): void {
  const later = specs.find(
    (spec) => spec.agent.remote && spec.worktree && spec.after.some((at) => specs[at]?.worktree),
  );
  if (!later) return;
  throw new ErrandError(
    'unsupported',
    `A worktree of ${later.agent.name} is made on another machine, so it cannot start from the work of an earlier task. ` +
      'Run the later task here, or make the two one task.',
  );
}

/** A limit that nobody here has set is left to the worker's settings. The limits of the whole tree always travel. */
function travellingLimits({ kind, settings, chosen }: TaskSpec): CallOptions {
  const own = asLayer(settings);
  const travelling = TRAVELLING_LIMITS.filter((setting) => {
    const boundsTheTree = TREE_LIMITS.includes(setting) || (setting.name === 'max_depth' && kind !== 'ask');
    const isChosen = valueIn([chosen], setting) !== undefined || !isDefault(setting, valueIn([own], setting));
    return boundsTheTree || isChosen;
  });
  return only(own, travelling);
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
