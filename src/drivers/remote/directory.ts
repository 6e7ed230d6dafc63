import type { Cluster, WorkerStatus } from '../../core/cluster.ts';
import { ErrandError } from '../../core/errors.ts';
import { type ConnectOptions, connectToTemporal, type TemporalConnection, unpack } from './connection.ts';
import { WORKER_WORKFLOW } from './protocol.ts';

const QUERY = `WorkflowType = '${WORKER_WORKFLOW}' AND ExecutionStatus = 'Running'`;
/** A thousand waiting tasks share one reading. */
const FRESH_MS = 3000;

const readings = new WeakMap<TemporalConnection, { at: number; workers: Promise<WorkerStatus[]> }>();

/** For planning, where a cluster that cannot be reached is a refusal. */
export function lookUpWorkers(cluster: Cluster, machine: ConnectOptions): Promise<WorkerStatus[]> {
  const connection = connectToTemporal(cluster, machine);
  return readDirectory(connection).catch((cause: unknown) => {
    throw new ErrandError('agent_unavailable', `Cannot reach ${connection.explain(cause)}.`, { cause });
  });
}

export function recentWorkers(connection: TemporalConnection): Promise<WorkerStatus[]> {
  let reading = readings.get(connection);
  if (!reading || performance.now() - reading.at > FRESH_MS) {
    reading = { at: performance.now(), workers: readDirectory(connection) };
    readings.set(connection, reading);
  }
  return reading.workers;
}

/** Each worker keeps a workflow open, whose activity's heartbeats carry its notice. */
export async function readDirectory(connection: TemporalConnection): Promise<WorkerStatus[]> {
  const ids = await connection.call(async (workflows) => {
    const found = new Set<string>();
    for await (const { workflowId } of workflows.list({ query: QUERY })) found.add(workflowId);
    return [...found];
  });
  const sightings = await Promise.all(ids.map((id) => connection.look(id, 'attend')));
  return sightings.flatMap((seen) =>
    seen?.isOpen && seen.beat ? { ...unpack<WorkerStatus>(seen.beat), present: seen.isAttended } : [],
  );
}
