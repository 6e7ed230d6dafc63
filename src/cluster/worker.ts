import { setTimeout as sleep } from 'node:timers/promises';
import { enter } from '../compose/enter.ts';
import { clusterOf } from '../config/cluster.ts';
import { errandHome } from '../config/home.ts';
import { defaultMaxProcesses } from '../config/machine.ts';
import { foldName, sameName, suggest } from '../config/names.ts';
import { type Registration, readRegistry } from '../config/projects/registry.ts';
import { requireProjectFolder } from '../config/projects.ts';
import { readUserSettings } from '../config/settings-file.ts';
import type { Access } from '../core/access.ts';
import { ErrandError } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';
import { connect } from '../drivers/remote/connection.ts';
import { lookUpWorkers } from '../drivers/remote/directory.ts';
import { loadTemporal } from '../drivers/remote/sdk.ts';
import { Carrier } from './carrier.ts';
import { takeName } from './identity.ts';
import { stopOrphans } from './orphans.ts';
import { startPollers } from './pollers.ts';
import { announce, isAnnounced } from './presence.ts';
import type { Station } from './station.ts';

export interface WorkerOptions {
  projects: string[];
  pools: string[];
  slots: number | undefined;
  access: Access;
  env: Environment;
  /** Ends the worker. Its tasks go on, for the next one to take up. */
  signal: AbortSignal;
  onReady(offer: Offer): Promise<void>;
  log(line: string): void;
}

export interface Offer {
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
  const carrier = new Carrier(station);
  try {
    const pollers = await startPollers(station, carrier, home);
    const serve = async () => {
      await announce(station, signal);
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

async function openStation(options: WorkerOptions, home: string): Promise<Station> {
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

  const entrance = await enter({ env });
  return {
    name: await takeName(home),
    projects,
    pools,
    slots: options.slots ?? settings.max_processes ?? defaultMaxProcesses(),
    access,
    env,
    entrance,
    errand: entrance.as({ kind: 'user', cwd: home }),
    connection: connect(cluster, { home, env }),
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

async function keepUp(station: Station, carrier: Carrier, signal: AbortSignal): Promise<void> {
  for (let wasInTouch = true; !signal.aborted; await sleep(UPKEEP_MS, undefined, { signal }).catch(() => {})) {
    try {
      if (!(await isAnnounced(station))) await announce(station, signal);
      await stopOrphans(station, carrier);
      if (!wasInTouch) station.log('back in touch');
      wasInTouch = true;
    } catch (error) {
      if (wasInTouch) station.log(`out of touch with ${station.connection.explain(error)}`);
      wasInTouch = false;
    }
  }
}
