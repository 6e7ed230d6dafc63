import { relative } from 'node:path';
import { serves } from '../../config/cluster.ts';
import { sameName, suggest } from '../../config/names.ts';
import type { Cluster, Destination, WorkerStatus } from '../../core/cluster.ts';
import { ErrandError } from '../../core/errors.ts';
import type { AgentEntry } from '../../core/settings.ts';
import type { Order } from '../layers.ts';
import type { Scope } from '../scope.ts';

export const REMOTE = 'remote';

type Site = Pick<Destination, 'project' | 'folder'>;

/** Where a remote agent would work. Throws `agent_unavailable` unless a worker is there to take the task. */
export async function destinationOf(entry: AgentEntry, order: Order, scope: Scope): Promise<Destination> {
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

function requireCluster({ cluster }: Scope): Cluster {
  if (cluster) return cluster;
  throw new ErrandError(
    'agent_unavailable',
    "A remote agent needs the setting `cluster`, in config.yaml in errand's home.",
  );
}

/** The same place in the worker's copy of the caller's project, so that the wrong repository is never edited. */
async function siteOf(entry: AgentEntry, cwd: string, workers: WorkerStatus[], scope: Scope): Promise<Site> {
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
