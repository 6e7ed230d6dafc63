import type { Cluster, WorkerStatus } from '../../core/cluster/types.ts';
import { ErrandError } from '../../core/errors.ts';
import { type ConnectOptions, connectToTemporal, type TemporalConnection, unpack } from './connection.ts';
import { WORKER_WORKFLOW } from './protocol.ts';

// The directory is the list of a cluster's workers. Each worker keeps one workflow open, and publishes its status in
// the heartbeats of that workflow's activity.

const OPEN_WORKER_WORKFLOWS = `WorkflowType = '${WORKER_WORKFLOW}' AND ExecutionStatus = 'Running'`;
const CACHE_MS = 3000;

const cache = new WeakMap<TemporalConnection, { readAt: number; workers: Promise<WorkerStatus[]> }>();

export async function readDirectory(connection: TemporalConnection): Promise<WorkerStatus[]> {
  const workflowIds = await connection.call(async (workflows) => {
    const found = new Set<string>();
    for await (const { workflowId } of workflows.list({ query: OPEN_WORKER_WORKFLOWS })) found.add(workflowId);
    return [...found];
  });
  const states = await Promise.all(workflowIds.map((id) => connection.workflowState(id, 'attend')));
  return states.flatMap((state) => {
    if (!state?.isOpen || !state.lastHeartbeat) return [];
    return { ...unpack<WorkerStatus>(state.lastHeartbeat), present: state.hasWorker };
  });
}

/** Connects and reads the directory. If the cluster cannot be reached, this rejects with a refusal for the user. */
export function lookUpWorkers(cluster: Cluster, options: ConnectOptions): Promise<WorkerStatus[]> {
  const connection = connectToTemporal(cluster, options);
  return readDirectory(connection).catch((cause: unknown) => {
    throw new ErrandError('agent_unavailable', `Cannot reach ${connection.describeFailure(cause)}.`, { cause });
  });
}

/** Reads the directory through a cache of a few seconds, so that a thousand waiting tasks share one read. */
export function recentWorkers(connection: TemporalConnection): Promise<WorkerStatus[]> {
  let cached = cache.get(connection);
  if (!cached || performance.now() - cached.readAt > CACHE_MS) {
    cached = { readAt: performance.now(), workers: readDirectory(connection) };
    cache.set(connection, cached);
  }
  return cached.workers;
}
