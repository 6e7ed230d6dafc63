import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ErrandError } from '../core/errors.ts';
import { connectionOptions, loadTemporal } from '../drivers/remote/connection.ts';
import { type Activities, HEARTBEAT_MS, WORKFLOW_QUEUE, workerQueue } from '../drivers/remote/protocol.ts';
import { queueOf } from '../drivers/remote/request.ts';
import { publishStatus } from './directory-entry.ts';
import type { RemoteTaskExecutor } from './task-executor.ts';
import type { ActivityContext, WorkerContext } from './worker-context.ts';

const WORKFLOWS = fileURLToPath(new URL('workflows.js', import.meta.url));
/**
 * Only a pool's tasks are held back at the server. Asks wait in this machine's errand instead, and the worker's own
 * queue serves tasks and conversations that are already here.
 */
const UNBOUNDED = 10_000;

export interface Pollers {
  /** Rejects if a poller fails for good. */
  running: Promise<unknown>;
  close(): Promise<void>;
}

/** Starts a poller, which Temporal's SDK calls a `Worker`, for each queue that this machine serves. */
export async function startPollers(
  worker: WorkerContext,
  executor: RemoteTaskExecutor,
  home: string,
): Promise<Pollers> {
  const { name, projects, pools, slots, connection: client, env, log } = worker;
  const { sdk, require } = loadTemporal('worker', home);
  const { Context }: typeof import('@temporalio/activity') = require('@temporalio/activity');
  const logger = new sdk.DefaultLogger('ERROR', ({ message }: { message: string }) => log(`Temporal: ${message}`));
  const logging = { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } as const;
  sdk.Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging } });
  const connection = await sdk.NativeConnection.connect(connectionOptions(client.cluster, env)).catch(
    (cause: unknown) => {
      throw new ErrandError('agent_unavailable', `Cannot reach ${client.describeFailure(cause)}.`, { cause });
    },
  );

  const currentActivity = (): ActivityContext => {
    const context = Context.current();
    return {
      workflowId: context.info.workflowExecution?.workflowId ?? '',
      heartbeat: (details) => context.heartbeat(details),
      cancelled: context.cancellationSignal,
      wasStoppedByCaller: () => context.cancellationDetails?.cancelRequested ?? false,
    };
  };
  const activities: Activities = {
    carry: (offer, request) => executor.run(offer, request, currentActivity()),
    deliver: (message, offer) => executor.handleMessage(message, offer),
    attend: () => publishStatus(worker, currentActivity()),
  };
  const common = { connection, namespace: client.cluster.namespace, identity: name };
  const createActivityPoller = (taskQueue: string, maxAtOnce: number) =>
    sdk.Worker.create({
      ...common,
      taskQueue,
      activities,
      maxConcurrentActivityTaskExecutions: maxAtOnce,
      // Few polls are kept open. A task that goes to a dead worker's open poll is stuck until its heartbeat times out.
      maxConcurrentActivityTaskPolls: Math.min(maxAtOnce, 2),
      // By default the SDK holds heartbeats back for most of their timeout. That would delay stops, which arrive in the
      // response to a heartbeat.
      maxHeartbeatThrottleInterval: HEARTBEAT_MS / 2,
    });

  // Temporal bundles the workflows with webpack. Their file is in errand's installation, and Temporal's packages may be
  // somewhere else, so webpack must be told where the packages are.
  const modules = join(dirname(require.resolve('@temporalio/workflow/package.json')), '../..');
  const webpackConfigHook = <Config extends { resolve?: { modules?: string[] } }>(config: Config): Config => {
    config.resolve?.modules?.splice(1, 0, modules);
    return config;
  };
  const pollers = await Promise.all([
    sdk.Worker.create({
      ...common,
      taskQueue: WORKFLOW_QUEUE,
      workflowsPath: WORKFLOWS,
      bundlerOptions: { webpackConfigHook },
      // If the worker that has a workflow cached has died, a stop waits this long before another worker handles it.
      stickyQueueScheduleToStartTimeout: '1s',
    }),
    createActivityPoller(workerQueue(name), UNBOUNDED),
    ...projects.flatMap(({ name: project }) => [
      createActivityPoller(queueOf({ project }), UNBOUNDED),
      ...pools.map((pool) => createActivityPoller(queueOf({ pool, project }), slots)),
    ]),
  ]);
  const runs = pollers.map((poller) => poller.run());
  return {
    running: Promise.all(runs),
    async close() {
      for (const poller of pollers) if (poller.getState() === 'RUNNING') poller.shutdown();
      await Promise.allSettled(runs);
    },
  };
}
