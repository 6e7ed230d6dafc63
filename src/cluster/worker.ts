import { existsSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openErrand } from '../compose/open-errand.ts';
import { clusterOf } from '../config/cluster.ts';
import { errandHome } from '../config/home.ts';
import { defaultMaxProcesses } from '../config/machine.ts';
import { foldName, sameName, suggest } from '../config/names.ts';
import { type Registration, readRegistry } from '../config/projects/registry.ts';
import { requireProjectFolder } from '../config/projects.ts';
import { readUserSettings } from '../config/settings-file.ts';
import type { Access } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import type { ProcessIdentity } from '../core/processes.ts';
import type { Environment } from '../core/settings.ts';
import { shortId } from '../core/text.ts';
import { connectToTemporal, loadTemporal } from '../drivers/remote/connection.ts';
import { lookUpWorkers } from '../drivers/remote/directory.ts';
import type { Claim } from '../drivers/remote/protocol.ts';
import { isAlive, ownIdentity } from '../processes/identity.ts';
import { writeWhole } from '../workspace/files.ts';
import { withLock } from '../workspace/lock.ts';
import { hasDirectoryEntry, joinDirectory } from './directory-entry.ts';
import { startPollers } from './pollers.ts';
import { RemoteTaskExecutor } from './task-executor.ts';
import { offerOf, type TaskOffer, type WorkerContext } from './worker-context.ts';

export interface WorkerOptions {
  projects: string[];
  pools: string[];
  slots: number | undefined;
  access: Access;
  env: Environment;
  /** Ends the worker. Its tasks go on, for the next one to take up. */
  signal: AbortSignal;
  onReady(offer: WorkerInfo): Promise<void>;
  log(line: string): void;
}

export interface WorkerInfo {
  worker: string;
  address: string;
  namespace: string;
  projects: string[];
  pools: string[];
  slots: number;
  access: Access;
}

const UPKEEP_MS = 2000;
const SHUTDOWN_PATIENCE_MS = 5000;

/** Serves this machine's projects to the cluster until the signal is aborted. */
export async function serveCluster(options: WorkerOptions): Promise<void> {
  const { env, signal } = options;
  const home = errandHome(env);
  const station = await openStation(options, home);
  const { name: worker, projects, pools, slots, access, connection, entrance } = station;
  const carrier = new RemoteTaskExecutor(station);
  try {
    const pollers = await startPollers(station, carrier, home);
    const serve = async () => {
      await joinDirectory(station, signal);
      const { address, namespace } = connection.cluster;
      const names = projects.map(({ name }) => name);
      if (!signal.aborted) await options.onReady({ worker, address, namespace, projects: names, pools, slots, access });
      await keepUp(station, carrier, signal);
    };
    await Promise.race([pollers.running, serve()]);
    await Promise.race([pollers.close(), sleep(SHUTDOWN_PATIENCE_MS)]);
  } finally {
    await entrance.close();
  }
}

async function openStation(options: WorkerOptions, home: string): Promise<WorkerContext> {
  const { env, access, log } = options;
  const settings = await readUserSettings(home);
  const cluster = clusterOf(settings.cluster, home, env);
  if (!cluster) {
    const advice = `Put \`cluster: { address: HOST:7233 }\` in ${home}/config.yaml.`;
    throw new ErrandError('invalid_settings', `A worker needs a cluster to serve. ${advice}`);
  }
  const registry = readRegistry(home);
  const projects = [...new Set(options.projects.map((name) => registered(name, registry)))];
  const pools = [...new Map(options.pools.map((pool) => [foldName(pool), pool])).values()];
  // This package brings the client with it, so its install command is the only one that a worker needs.
  loadTemporal('worker', home);
  await lookUpWorkers(cluster, { home, env });

  const entrance = await openErrand({ env });
  return {
    name: await takeName(home),
    projects,
    pools,
    slots: options.slots ?? settings.max_processes ?? defaultMaxProcesses(),
    access,
    env,
    entrance,
    errand: entrance.as({ kind: 'user', cwd: home }),
    connection: connectToTemporal(cluster, { home, env }),
    log,
  };
}

function registered(name: string, registry: Registration[]): Registration {
  const project = registry.find((each) => sameName(each.name, name));
  if (!project) {
    const known = registry.map((each) => each.name);
    const advice = suggest(name, known) || 'Register its folder with `errand project add`.';
    throw new ErrandError('not_found', `No project is registered as "${name}". ${advice}`);
  }
  requireProjectFolder(project);
  return project;
}

async function keepUp(station: WorkerContext, carrier: RemoteTaskExecutor, signal: AbortSignal): Promise<void> {
  for (let wasInTouch = true; !signal.aborted; await sleep(UPKEEP_MS, undefined, { signal }).catch(() => {})) {
    try {
      if (!(await hasDirectoryEntry(station))) await joinDirectory(station, signal);
      await stopOrphans(station, carrier);
      if (!wasInTouch) station.log('back in touch');
      wasInTouch = true;
    } catch (error) {
      if (wasInTouch) station.log(`out of touch with ${station.connection.explain(error)}`);
      wasInTouch = false;
    }
  }
}

interface Identity {
  name: string;
  process: ProcessIdentity;
}

/** The name of this home's worker. It outlasts a restart, since it is how that worker's tasks find it again. */
export function takeName(home: string): Promise<string> {
  const file = join(home, 'worker.json');
  return withLock(join(home, 'worker.lock'), async () => {
    const earlier: Identity | undefined = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
    if (earlier && isAlive(earlier.process)) {
      const advice = 'One worker serves any number of projects and pools: repeat --project and --pool.';
      throw new ErrandError('wrong_state', `A worker already runs here, as process ${earlier.process.pid}. ${advice}`);
    }
    const name = earlier?.name ?? `${hostname().split('.')[0]}-${newId().slice(0, 6)}`;
    await writeWhole(file, `${JSON.stringify({ name, process: ownIdentity() })}\n`);
    return name;
  });
}

/**
 * Stops the tasks that the cluster gave up, or that were stopped, while this worker was out of touch. Until the server
 * says so they go on: it may be the server that is away, and they may yet be wanted.
 */
export async function stopOrphans(station: WorkerContext, carrier: RemoteTaskExecutor): Promise<void> {
  const { errand, log } = station;
  for (const task of await errand.list()) {
    const ticket = task.parent_id === null && task.ended_at === null ? offerOf(task.name) : undefined;
    if (!ticket || carrier.carries(ticket) || (await isWanted(ticket, station))) continue;
    await errand.stop([task.task_id]);
    log(`${shortId(ticket.id)} was given up meanwhile, so it is stopped here`);
  }
}

async function isWanted({ id, offer }: TaskOffer, { connection }: WorkerContext): Promise<boolean> {
  if (!(await connection.look(id, 'carry'))?.isOpen) return false;
  const holder: Claim | null = await connection.call((workflows) => workflows.getHandle(id).query('holder'));
  return holder?.offer === offer;
}

export type { WorkerInfo as Offer }; // FORWARD
