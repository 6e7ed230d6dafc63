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

// The entry point behind `errand worker`. A worker takes requests from Temporal and submits them to this machine's
// errand. They then run in a detached runner like any other task, so they outlive the worker's process.

const MAINTENANCE_INTERVAL_MS = 2000;
const SHUTDOWN_TIMEOUT_MS = 5000;

export interface WorkerOptions {
  projects: string[];
  pools: string[];
  slots: number | undefined;
  access: Access;
  env: Environment;
  /** Ends the worker. Its tasks keep running, and the next worker in this home takes them over. */
  signal: AbortSignal;
  /** Called once callers can find the worker. */
  onReady(info: WorkerInfo): Promise<void>;
  log(line: string): void;
}

/** What `errand worker` prints when it is ready. */
export interface WorkerInfo {
  worker: string;
  address: string;
  namespace: string;
  projects: string[];
  pools: string[];
  slots: number;
  access: Access;
}

/** The content of `worker.json` in errand's home. */
interface WorkerFile {
  name: string;
  process: ProcessIdentity;
}

/** Serves this machine's projects to the cluster until the signal is aborted. */
export async function serveCluster(options: WorkerOptions): Promise<void> {
  const { env, signal } = options;
  const home = errandHome(env);
  const worker = await openWorkerContext(options, home);
  const executor = new RemoteTaskExecutor(worker);
  try {
    const pollers = await startPollers(worker, executor, home);
    const serve = async () => {
      await joinDirectory(worker, signal);
      if (!signal.aborted) await options.onReady(infoOf(worker));
      await maintainUntilAborted(worker, executor, signal);
    };
    await Promise.race([pollers.running, serve()]);
    await Promise.race([pollers.close(), sleep(SHUTDOWN_TIMEOUT_MS)]);
  } finally {
    await worker.errand.close();
  }
}

async function openWorkerContext(options: WorkerOptions, home: string): Promise<WorkerContext> {
  const { env, access, log } = options;
  const settings = await readUserSettings(home);
  const cluster = clusterOf(settings.cluster, home, env);
  if (!cluster) {
    const advice = `Put \`cluster: { address: HOST:7233 }\` in ${home}/config.yaml.`;
    throw new ErrandError('invalid_settings', `A worker needs a cluster to serve. ${advice}`);
  }
  const registry = readRegistry(home);
  const projects = [...new Set(options.projects.map((name) => requireRegistered(name, registry)))];
  const pools = [...new Map(options.pools.map((pool) => [foldName(pool), pool])).values()];
  // The worker package is loaded before the client. It includes the client, so if both are missing, the error names the
  // only install command that is needed.
  loadTemporal('worker', home);
  // This fails early, with a clear message, if the cluster cannot be reached.
  await lookUpWorkers(cluster, { home, env });

  const errand = await openErrand({ env });
  return {
    name: await claimWorkerName(home),
    projects,
    pools,
    slots: options.slots ?? settings.max_processes ?? defaultMaxProcesses(),
    access,
    env,
    errand,
    delegation: errand.delegationFor({ kind: 'user', cwd: home }),
    connection: connectToTemporal(cluster, { home, env }),
    log,
  };
}

function requireRegistered(name: string, registry: Registration[]): Registration {
  const project = registry.find((each) => sameName(each.name, name));
  if (!project) {
    const known = registry.map((each) => each.name);
    const advice = suggest(name, known) || 'Register its folder with `errand project add`.';
    throw new ErrandError('not_found', `No project is registered as "${name}". ${advice}`);
  }
  requireProjectFolder(project);
  return project;
}

/**
 * Records this process as the home's only worker, and returns the worker's name. The name stays the same after a
 * restart, because the workflows of running tasks find their worker by that name.
 */
function claimWorkerName(home: string): Promise<string> {
  const file = join(home, 'worker.json');
  return withLock(join(home, 'worker.lock'), async () => {
    const earlier: WorkerFile | undefined = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
    if (earlier && isAlive(earlier.process)) {
      const advice = 'One worker serves any number of projects and pools: repeat --project and --pool.';
      throw new ErrandError('wrong_state', `A worker already runs here, as process ${earlier.process.pid}. ${advice}`);
    }
    const name = earlier?.name ?? `${hostname().split('.')[0]}-${newId().slice(0, 6)}`;
    await writeWhole(file, `${JSON.stringify({ name, process: ownIdentity() })}\n`);
    return name;
  });
}

function infoOf({ name, connection, projects, pools, slots, access }: WorkerContext): WorkerInfo {
  const { address, namespace } = connection.cluster;
  return { worker: name, address, namespace, projects: projects.map((project) => project.name), pools, slots, access };
}

/** Repairs what an outage leaves behind: a lost directory entry, and tasks that nobody wants any more. */
async function maintainUntilAborted(
  worker: WorkerContext,
  executor: RemoteTaskExecutor,
  signal: AbortSignal,
): Promise<void> {
  let wasConnected = true;
  while (!signal.aborted) {
    try {
      if (!(await hasDirectoryEntry(worker))) await joinDirectory(worker, signal);
      await stopAbandonedTasks(worker, executor);
      if (!wasConnected) worker.log('back in touch');
      wasConnected = true;
    } catch (error) {
      if (wasConnected) worker.log(`out of touch with ${worker.connection.describeFailure(error)}`);
      wasConnected = false;
    }
    await sleep(MAINTENANCE_INTERVAL_MS, undefined, { signal }).catch(() => {});
  }
}

/**
 * Stops the tasks that were given up or stopped while this worker was disconnected. A task keeps running until the
 * server confirms that, because the outage may be the server's own, and then the caller still wants the outcome.
 */
async function stopAbandonedTasks(worker: WorkerContext, executor: RemoteTaskExecutor): Promise<void> {
  const { delegation, log } = worker;
  for (const task of await delegation.list()) {
    const isLiveRoot = task.parent_id === null && task.ended_at === null;
    const offer = isLiveRoot ? offerOf(task.name) : undefined;
    if (!offer || executor.isFollowing(offer)) continue;
    if (await isStillClaimed(offer, worker)) continue;
    await delegation.stop([task.task_id]);
    log(`${shortId(offer.id)} was given up meanwhile, so it is stopped here`);
  }
}

async function isStillClaimed({ id, offer }: TaskOffer, { connection }: WorkerContext): Promise<boolean> {
  const state = await connection.workflowState(id, 'carry');
  if (!state?.isOpen) return false;
  const claim: Claim | null = await connection.call((workflows) => workflows.getHandle(id).query('holder'));
  return claim?.offer === offer;
}
