import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkerStatus } from '../core/cluster/types.ts';
import { oneLine } from '../core/text.ts';
import { pack } from '../drivers/remote/connection.ts';
import { readDirectory } from '../drivers/remote/directory.ts';
import { HEARTBEAT_MS, WORKER_WORKFLOW, WORKFLOW_QUEUE, workerWorkflowId } from '../drivers/remote/protocol.ts';
import { SETTINGS_READ } from './request.ts';
import type { ActivityContext, WorkerContext } from './worker-context.ts';

// A worker's side of the cluster's directory. `drivers/remote/directory.ts` reads what is published here.

const MAX_TEXT_LENGTH = 400;
const POLL_MS = 100;

/** Adds the worker to the directory, and resolves once callers can see it there. */
export async function joinDirectory({ name, connection }: WorkerContext, signal: AbortSignal): Promise<void> {
  await connection.call((workflows) =>
    workflows.start(WORKER_WORKFLOW, {
      workflowId: workerWorkflowId(name),
      taskQueue: WORKFLOW_QUEUE,
      workflowIdConflictPolicy: 'TERMINATE_EXISTING',
      args: [name, connection.cluster.lost_after],
    }),
  );
  const isListed = async () => (await readDirectory(connection)).some((each) => each.name === name && each.present);
  while (!signal.aborted && !(await isListed())) await sleep(POLL_MS);
}

/** False once the worker's entry has expired, or the server has lost its data. */
export async function hasDirectoryEntry({ name, connection }: WorkerContext): Promise<boolean> {
  const state = await connection.workflowState(workerWorkflowId(name), 'attend');
  return state?.isOpen ?? false;
}

/**
 * The `attend` activity, which sends the worker's status in every heartbeat. The activity never completes. It only
 * fails, so that Temporal keeps the entry and retries the activity when the worker is back.
 */
export async function publishStatus(worker: WorkerContext, activity: ActivityContext): Promise<never> {
  for (;;) {
    activity.heartbeat(pack(await statusOf(worker)));
    await sleep(HEARTBEAT_MS, undefined, { signal: activity.cancelled });
  }
}

async function statusOf({ name, pools, projects, slots, errand }: WorkerContext): Promise<WorkerStatus> {
  const served = projects.map((project) => project.name);
  // The agents are listed as a remote caller would see them, so that only the served projects' agents are published.
  const lineage = { depth: 0, asked: [] };
  const remote = { isAgent: false, machine: name, name, lineage, needsSandbox: false, projects: served, slots };
  const workstates = await errand.delegationFor({ kind: 'agent', cwd: '/', remote }).agents();
  const shorten = (text: string | null) => text && oneLine(text, MAX_TEXT_LENGTH);
  const agents = workstates.map(({ task_id: _, ...workstate }) => ({
    ...workstate,
    description: shorten(workstate.description),
    message: shorten(workstate.message),
  }));
  return {
    name,
    present: true,
    pools,
    reads: SETTINGS_READ,
    projects: served.map((project) => ({
      name: project,
      agents: agents.filter(({ address }) => address.startsWith(`${project}/`)),
    })),
  };
}
