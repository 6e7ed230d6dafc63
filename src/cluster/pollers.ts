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
/** Only a pool's tasks wait at the server. Asks queue here, and its own queue brings what it has already. */
const UNBOUNDED = 10_000;

export interface Pollers {
  /** Rejects if one of them fails for good. */
  running: Promise<unknown>;
  close(): Promise<void>;
}

/** Starts one of Temporal's workers for each queue that this machine serves. */
export async function startPollers(
  station: WorkerContext,
  carrier: RemoteTaskExecutor,
  home: string,
): Promise<Pollers> {
  const { name, projects, pools, slots, connection: client, env, log } = station;
  const { sdk, require } = loadTemporal('worker', home);
  const { Context }: typeof import('@temporalio/activity') = require('@temporalio/activity');
  const logger = new sdk.DefaultLogger('ERROR', ({ message }: { message: string }) => log(`Temporal: ${message}`));
  const logging = { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } as const;
  sdk.Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging } });
  const connection = await sdk.NativeConnection.connect(connectionOptions(client.cluster, env)).catch(
    (cause: unknown) => {
      throw new ErrandError('agent_unavailable', `Cannot reach ${client.explain(cause)}.`, { cause });
    },
  );

  const current = (): ActivityContext => {
    const context = Context.current();
    return {
      workflowId: context.info.workflowExecution?.workflowId ?? '',
      heartbeat: (details) => context.heartbeat(details),
      cancelled: context.cancellationSignal,
      isStop: () => context.cancellationDetails?.cancelRequested ?? false,
    };
  };
  const activities: Activities = {
    carry: (offer, request) => carrier.carry(offer, request, current()),
    deliver: (letter, ticket) => carrier.deliver(letter, ticket),
    attend: () => publishStatus(station, current()),
  };
  const common = { connection, namespace: client.cluster.namespace, identity: name };
  const forActivities = (taskQueue: string, most: number) =>
    sdk.Worker.create({
      ...common,
      taskQueue,
      activities,
      maxConcurrentActivityTaskExecutions: most,
      // A poll that a dead worker left open swallows a task until its heartbeat is missed.
      maxConcurrentActivityTaskPolls: Math.min(most, 2),
      // The default holds heartbeats back for most of their timeout, and a stop with them.
      maxHeartbeatThrottleInterval: HEARTBEAT_MS / 2,
    });

  // The workflows' file lies with errand, which need not be where Temporal's packages are.
  const modules = join(dirname(require.resolve('@temporalio/workflow/package.json')), '../..');
  const webpackConfigHook = <Config extends { resolve?: { modules?: string[] } }>(config: Config): Config => {
    config.resolve?.modules?.splice(1, 0, modules);
    return config;
  };
  const workers = await Promise.all([
    sdk.Worker.create({
      ...common,
      taskQueue: WORKFLOW_QUEUE,
      workflowsPath: WORKFLOWS,
      bundlerOptions: { webpackConfigHook },
      // How long a stop waits for a worker that has the workflow in its cache and has died.
      stickyQueueScheduleToStartTimeout: '1s',
    }),
    forActivities(workerQueue(name), UNBOUNDED),
    ...projects.flatMap(({ name: project }) => [
      forActivities(queueOf({ project }), UNBOUNDED),
      ...pools.map((pool) => forActivities(queueOf({ pool, project }), slots)),
    ]),
  ]);
  const runs = workers.map((worker) => worker.run());
  return {
    running: Promise.all(runs),
    async close() {
      for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
      await Promise.allSettled(runs);
    },
  };
}
