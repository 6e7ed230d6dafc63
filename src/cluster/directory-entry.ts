import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkerStatus } from '../core/cluster.ts';
import { oneLine } from '../core/text.ts';
import { pack } from '../drivers/remote/connection.ts';
import { readDirectory } from '../drivers/remote/directory.ts';
import { HEARTBEAT_MS, WORKER_WORKFLOW, WORKFLOW_QUEUE, workerWorkflowId } from '../drivers/remote/protocol.ts';
import type { ActivityContext, WorkerContext } from './worker-context.ts';

const LONGEST_TEXT = 400;
const LOOK_EVERY_MS = 100;

/** Enters the worker in the cluster's directory, and resolves once callers can see it there. */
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
  while (!signal.aborted && !(await isListed())) await sleep(LOOK_EVERY_MS);
}

/** False once its entry has lapsed, or the server has lost its data. */
export async function hasDirectoryEntry({ name, connection }: WorkerContext): Promise<boolean> {
  return (await connection.look(workerWorkflowId(name), 'attend'))?.isOpen ?? false;
}

/** Keeps the worker's notice fresh. It ends only by failing, so that Temporal waits for the worker to come back. */
export async function publishStatus(station: WorkerContext, activity: ActivityContext): Promise<never> {
  for (;;) {
    activity.heartbeat(pack(await noticeOf(station)));
    await sleep(HEARTBEAT_MS, undefined, { signal: activity.cancelled });
  }
}

async function noticeOf({ name, pools, projects, slots, entrance }: WorkerContext): Promise<WorkerStatus> {
  const served = projects.map((project) => project.name);
  const lineage = { depth: 0, asked: [] };
  const remote = { isAgent: false, machine: name, name, lineage, needsSandbox: false, projects: served, slots };
  const states = await entrance.as({ kind: 'agent', cwd: '/', remote }).agents();
  const short = (text: string | null) => text && oneLine(text, LONGEST_TEXT);
  const agents = states.map(({ task_id: _, ...each }) => ({
    ...each,
    description: short(each.description),
    message: short(each.message),
  }));
  return {
    name,
    present: true,
    pools,
    projects: served.map((project) => ({
      name: project,
      agents: agents.filter(({ address }) => address.startsWith(`${project}/`)),
    })),
  };
}
